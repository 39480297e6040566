import pytest

from podledger.errors import BadInput
from podledger.settings import load_settings

WINDOW = "{cron: 0 22 * * *, duration: 2h}"
REFUSED = {
    "pools=[{name: a}]": "needs max_parallel or max_unavailable",
    "pools=[{name: a, max_parallel: -1}]": "max_parallel.*whole number, or a percentage",
    "pools=[{name: a, max_parallel: true}]": "max_parallel.*whole number, or a percentage",
    "pools=[{name: a, max_unavailable: 2.5%}]": "max_unavailable.*percentage",
    "pools=[{name: a, max_paralel: 1}]": "max_paralel",
    "pools=[{name: a, max_parallel: 1, selector: a b}]": "selector.*not a label selector",
    "pools=[{name: a, max_parallel: 1, by_label: zone=a}]": "by_label.*label",
    "pools=[{name: a, max_parallel: 1}, {name: a, max_parallel: 2}]": "same name",
    "windows=[{cron: 0 22 * *, duration: 1h}]": "cron.*five fields",
    "windows=[{cron: 0 25 * * *, duration: 1h}]": "cron.*not a cron expression",
    "windows=[{cron: 0 0 30 2 *, duration: 1h}]": "cron.*not a cron expression",
    "windows=[{cron: 0 22 * * *}]": "duration",
    "windows=[{cron: 0 22 * * *, duration: 1h, time_zone: Berlin}]": "time_zone.*not a time zone",
    "windows=[{cron: 0 22 * * *, duration: 1h, time_zone: Europe}]": "time_zone.*not a time zone",
    "windows=[{cron: 0 22 * * *, duration: 1h, time_zone: ''}]": "time_zone.*not a time zone",
    "protected=['']": "every pod",
    "protected=[tier in gold]": "not a label selector",
    "rate.starts=0": "rate.starts",
    "pause=5": "pause.*10s",
    "halt_after=0": "halt_after",
    "drain_deadline=0s": "drain_deadline: must be at least 1s",
    "namespace=Not_One": "namespace",
    "starve_aftr=1h": "starve_after",
}


@pytest.mark.parametrize("setting", REFUSED)
def test_a_bad_setting_is_named_with_its_cause(setting):
    with pytest.raises(BadInput, match=REFUSED[setting]) as refusal:
        load_settings(None, [f"maintenance.{setting}"], {})
    assert "maintenance" in str(refusal.value)


def test_a_window_too_short_for_any_node_is_refused():
    settings = [f"maintenance.windows=[{WINDOW}]", "maintenance.expected_duration=2h"]
    with pytest.raises(BadInput, match="longer than expected_duration"):
        load_settings(None, settings, {})


def test_a_bad_entry_in_a_file_is_named_by_line(tmp_path):
    path = tmp_path / "settings.yaml"
    path.write_text(f"maintenance:\n  windows:\n  - {WINDOW}\n  - cron: never\n    duration: 1h\n")
    with pytest.raises(BadInput, match=r"settings.yaml:[24]: .*windows.*1.*cron.*'never'"):
        load_settings(str(path), [], {})
