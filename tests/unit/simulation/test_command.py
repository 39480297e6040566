"""`podledger simulate` as people run it, and its three outputs."""

import json
import os
import re

import pytest

from podledger.simulation.report.as_html import as_html
from podledger.simulation.report.as_text import as_text
from tests.unit.history.test_command import HOSTILE, podledger
from tests.unit.simulation.support import node, pod, summary_of


@pytest.mark.long
def test_the_example_runs_and_its_printed_copy_gives_the_same_bytes():
    copy, _ = podledger("simulate", "--print-example")
    flags = "--seed", 3, "-o", "json"
    first, second = (os.environ | {"PYTHONHASHSEED": seed} for seed in "12")

    built_in, noise = podledger("simulate", "example", *flags, env=first)
    copied, _ = podledger("simulate", "-", *flags, input=copy.encode(), env=second)

    assert (built_in, noise) == (copied, "")
    stock, in_a_row, ours = json.loads(built_in)["policies"]
    assert ours["jobs"]["failedByFaults"] < stock["jobs"]["failedByFaults"]
    assert ours["health"]["falseAlarms"] < in_a_row["health"]["falseAlarms"]
    assert ours["maintenance"]["done"] == 8


def test_names_from_a_dump_stay_text_in_the_table_and_the_page(tmp_path):
    summary = summary_of(
        tmp_path,
        objects=[node(HOSTILE), pod(HOSTILE, HOSTILE, f"ReplicaSet/{HOSTILE}")],
        maintenance={"requests": [{}]},
        policies=[{"name": HOSTILE}],
    )
    table, page = as_text(summary), as_html(summary)

    assert re.search(r"^  pods evicted +1$", table, re.MULTILINE)
    assert "\x1b" not in table + page
    assert "<script" not in page and "&lt;script" in page
    assert "<polyline" in page and 'class="Maintained"' in page
    assert not re.search("https?:|src=|href=", page)
