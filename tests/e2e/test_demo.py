import re
import subprocess

from tests.e2e.controller import PODLEDGER


def test_the_demo_shows_a_backoff_outliving_a_crash_and_a_bad_node_caught():
    shown = subprocess.run([*PODLEDGER, "demo"], capture_output=True, text=True, check=False)

    assert shown.returncode == 0, shown.stderr
    assert int(re.search(r"last pod came (\d+) s after", shown.stdout)[1]) >= 16
    for line in (r"broken +Failed", r"flaky +Complete", r"shards +Complete", "First failure"):
        assert re.search(f"^{line}", shown.stdout, re.MULTILINE), shown.stdout
    for event in ("is tainted podledger.io/suspect", "is cordoned", "is back in service"):
        assert f"node-d  {event}" in shown.stdout
