import os
from pathlib import Path

import pytest

from tests.simulation.suspects import believing_marks
from tests.transcripts.maintenance.steps import MaintenanceScript
from tests.transcripts.steps import Script

TRANSCRIPTS = sorted(Path(__file__).parent.rglob("*.txt"))


def play(text, new_script):
    lines, script = [], None
    for number, line in enumerate(text.splitlines(), 1):
        if line.lstrip().startswith("->"):
            continue
        lines.append(line)
        if line.startswith("==="):
            script = new_script()
        elif line.strip() and not line.startswith("#"):
            try:
                lines += [f"  -> {each}" for each in script.run(line)]
            except Exception as error:
                error.add_note(f"at line {number}: {line}")
                raise
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("path", TRANSCRIPTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_transcript(path):
    expected = path.read_text()
    with believing_marks():
        played = play(expected, MaintenanceScript if path.parent.name == "maintenance" else Script)
    if os.environ.get("REWRITE_TRANSCRIPTS"):
        path.write_text(played)
    else:
        assert played.splitlines() == expected.splitlines()
