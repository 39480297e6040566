import codecs
import gzip
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from podledger.errors import BadInput
from podledger.history import replay
from podledger.history.reading import json_stream
from tests.unit.history import logs
from tests.unit.history.logs import RIGHT, lines, production_audit, watch

SAVED = {
    "BOM and CRLF": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n"),
    "no last line break": str.rstrip,
    "joined with their BOMs": lambda text: text.replace("\n{", "\n\ufeff{"),
    "two gzip members": lambda text: b"".join(
        gzip.compress(part.encode()) for part in (text[:9999], text[9999:])
    ),
}


def indented(records):
    return "".join(json.dumps(each, indent=2) + "\n" for each in records)


@pytest.mark.parametrize("layout", [lines, indented])
@pytest.mark.parametrize("way", SAVED)
def test_how_a_file_is_saved_changes_nothing(replayed, layout, way):
    events = watch()[:150]
    assert replayed(SAVED[way](layout(events))) == replayed(events)


@pytest.mark.parametrize(
    ("line", "fate", "cause"),
    [
        ("oops", "broken", "it is not valid JSON"),
        ("[INFO] rotating", "broken", "it is not valid JSON"),
        ('{"type": "ADDED", "object": {"kind": "Po', "cutOff", "the record is cut off"),
        ('{"type": "ADDED", "object":', "cutOff", "the record is cut off"),
        ('{"log": "{\\"auditID\\": \\"1"}', "cutOff", "the record in the envelope is cut off"),
        ("42", "broken", "it is no Kubernetes object"),
        ('{"kind": "Pod", "metadata": {}}', "broken", "Pod lacks the field 'name'"),
        ('{"kind": "Pod", "metadata": 1}', "broken", "a field is missing or of the wrong type"),
        ('{"verb": "delete", "objectRef": {"resource": "pods"}}', "broken", "no valid timestamp"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "broken", "nested deeper than the limit"),
    ],
    ids=range(10),
)
def test_a_broken_record_is_counted_and_costs_no_other(replayed, line, fate, cause):
    events = watch()[:60]
    coverage = replayed(f"{lines(events[:20])}{line}\n{lines(events[20:])}")["coverage"]
    assert (coverage["used"], coverage[fate], coverage["records"]) == (60, 1, 61)
    assert "log-0:21: " in coverage["problems"][0] and cause in coverage["problems"][0]


@pytest.mark.parametrize("layout", [lines, indented])
def test_a_record_past_the_limit_is_skipped(replayed, monkeypatch, layout):
    monkeypatch.setattr(json_stream, "MOST_RECORD_BYTES", 2**20)
    events = watch()[:10]
    coverage = replayed(layout([*events[:5], {"log": "x" * 2**22}, *events[5:]]))["coverage"]
    assert (coverage["used"], coverage["broken"]) == (10, 1)
    assert "longer than the limit of 1 MiB" in coverage["problems"][0]


def test_a_broken_item_of_an_array_costs_no_other(replayed):
    text = logs.gke(production_audit())
    at = text.index('"timestamp"', len(text) // 2)
    coverage = replayed(f"{text[:at]}?{text[at:]}")["coverage"]
    assert (coverage["records"], coverage["broken"]) == (631, 1)
    start = text.count("\n", 0, text.rindex("\n  {", 0, at)) + 2
    assert f"log-0:{start}: " in coverage["problems"][0]


@pytest.mark.parametrize("is_gzipped", [False, True])
@pytest.mark.parametrize("form", [lines, indented, logs.eks_filtered, logs.eks_subscription])
def test_what_comes_before_a_cut_is_kept(replayed, form, is_gzipped):
    data = form(production_audit()).encode()
    data = gzip.compress(data) if is_gzipped else data
    report = replayed(data[: len(data) * 9 // 10])
    assert (report["coverage"]["cutOff"], report["coverage"]["broken"]) == (1, 0)
    assert logs.results(report)["etl/two-workers"] == RIGHT["etl/two-workers"]


def test_a_log_may_begin_in_the_middle_of_a_line(replayed):
    coverage = replayed(lines(watch())[100:])["coverage"]
    assert coverage["used"] == 605 and coverage["broken"] >= 1


@pytest.mark.parametrize(
    ("content", "looks"),
    [
        ("", "an empty file"),
        ("<html></html>", "HTML"),
        ("NAME    READY   STATUS\nweb-1   1/1     Running\n", "kubectl's table"),
        ("timestamp,message\n1,hello\n", "CSV"),
        ('{"hello": "world"}\n', "JSON that is broken or of another kind"),
        ("hello: world\n", "YAML that is broken or of another kind"),
        ('{"kind": "List", "items": []}', "an empty list"),
        ("Dear diary\n", "plain text"),
        (b"\x7fELF\0\0", "binary"),
        ("[" * 100_000, "JSON"),
        ('{"kind": "Service", "metadata": {"name": "a"}}', "none of its 1 records shows a pod"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "limit",
        ),
        (gzip.compress(b" " * 2**27), "limit"),
    ],
    ids=range(13),
)
def test_a_file_with_nothing_usable_is_described(replayed, content, looks):
    with pytest.raises(BadInput, match=f"log-0: .*{looks}"):
        replayed(content)


def test_an_error_crosses_from_the_second_process(replayed, monkeypatch):
    monkeypatch.setattr(replay, "_is_worth_a_process", lambda _: True)
    with pytest.raises(BadInput, match=r"log-1: .*plain text"):
        replayed(watch(), "Dear diary\n")


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def one_story(source):
    records = [each for each in source if "spot-evicted" in str(each)][:30]
    for raw in logs.objects_in(records):
        raw.get("metadata", {}).pop("managedFields", None)
    return json.dumps(records)


STORIES = [
    one_story(each) for each in (watch(), production_audit(), logs.gke_entries(logs.audit())[::-1])
]
ODD = [None, True, -1, 2**63, 1e300, "", "\ud800", "9999-12-31T23:59:59Z", [], [1], {}, {"a": []}]


@settings(
    derandomize=True,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from(range(len(STORIES))), st.randoms(use_true_random=True))
def test_no_value_in_any_field_stops_a_replay(replayed, story, chance):
    records = json.loads(STORIES[story])
    for record in chance.sample(records[1:], 10):
        *steps, last = chance.choice(list(places(record))[1:])
        for step in steps:
            record = record[step]
        record[last] = chance.choice(ODD)
    assert replayed(records)["coverage"]["records"] >= len(records)


@pytest.mark.parametrize("line", [b"\n", b"#\n"])
def test_endless_lines_with_no_record_are_refused(replayed, line):
    with pytest.raises(BadInput, match="log-0:100001: it follows more than the limit"):
        replayed(gzip.compress(line * 2**24))
