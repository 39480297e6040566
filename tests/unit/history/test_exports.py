"""Exports of a simulated cluster, with its restarts, resyncs and repeated records."""

import json
import random

import pytest

from podledger.errors import BadInput
from podledger.history.replay import Options, replay
from podledger.model.records import encode, encode_row
from podledger.processor.engine import Engine
from podledger.viewer import exports
from tests.simulation.scenario import Scenario
from tests.unit.history import logs

SLOWER = {"jobs": {"backoff": {"base": "77s", "cap": "1h"}}}


def lived(seed, **options):
    """An export's lines, and the decisions that were made. None if the ledger was lost."""
    scenario, lines, decisions = Scenario(seed, **options), [], []

    def listen(topic, *items):
        if topic == "event":
            lines.append(exports.event_line("east", json.loads(encode(items[0]))))
        elif topic == "decision":
            decisions.append(items[0])

    scenario.world.listeners.append(listen)
    scenario.run()
    return None if scenario.world.ledger_lost_at_ms else (lines, decisions)


def decisions_of(paths):
    with replay(paths, Options(with_decisions=True)) as report:
        return list(report.spool.decisions("east"))


def test_an_export_gives_the_decisions_that_were_made(tmp_path):
    stories = list(filter(None, map(lived, range(12))))
    assert len(stories) >= 4
    for lines, decisions in stories:
        assert decisions_of(logs.save(tmp_path, exports.HEADER + b"".join(lines))) == decisions


def test_overlapping_and_shuffled_exports_give_them_too(tmp_path):
    lines, decisions = lived(1, calm=True)
    early, late = lines[: len(lines) * 2 // 3], lines[len(lines) // 3 :]
    random.Random(0).shuffle(late)
    assert decisions_of(logs.save(tmp_path, b"".join(late), b"".join(early))) == decisions


def test_a_trimmed_export_starts_from_its_rows(tmp_path):
    lines, _ = next(each for each in map(lived, range(99)) if each and epoch_starts(each[0])[1:])
    engine, start = Engine(), epoch_starts(lines)[1]
    events = [exports.read_line(line).event for line in lines]
    for event in events[:start]:
        engine.apply(event)
    rows = [
        exports.row_line(exports.ExportedRow("east", kind, key, encode_row(row)))
        for kind, table in engine.context.store.tables.items()
        for key, row in table.rows.items()
    ]
    decisions = [each for event in events[start:] for each in engine.apply(event).decisions]
    paths = logs.save(tmp_path, b"".join(rows + lines[start:]), b"".join(lines))
    assert decisions_of(paths[:1]) == decisions
    assert logs.results(logs.report_of(paths[:1])) == logs.results(logs.report_of(paths[1:]))
    assert logs.report_of(paths[:1], policy_changes=SLOWER)["whatIf"]["settings"] == SLOWER


def epoch_starts(lines):
    starts = (number for number, line in enumerate(lines) if b'"sync_started"' in line)
    return [number for number in starts if lines.index(lines[number]) == number]


def test_settings_override_the_recorded_policy(replayed):
    stories = (b"".join(lived(seed, calm=True)[0]) for seed in range(20))
    export = next(each for each in stories if replayed(each)["jobs"][0]["replacements"])
    report = replayed(export, policy_changes=SLOWER)
    assert {each["decision"] for each in report["changedDecisions"]} == {"replacement"}
    assert logs.results(report) == logs.results(replayed(export))


def test_a_later_format_is_refused(replayed):
    with pytest.raises(BadInput, match="log-0:1: the export has format 2"):
        replayed('{"podledger":"export","format":2}\n')
