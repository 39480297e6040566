"""Runs the benchmarks one after another, and prints each figure beside its peer and its target.

Exits 1 if a target is missed or a benchmark fails.
"""

import argparse
import importlib
import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

from tests.benchmarks.figures import Figure, LeftOut, table

HERE = Path(__file__).parent


def benchmarks():
    """Found without importing them, so that a broken one costs only its own figures."""
    modules = sorted(HERE.glob("*.py"))
    return [each.stem for each in modules if re.search(r"^def figures\(", each.read_text(), re.M)]


def measure(name, path):
    """The child's side: a line of JSON for each figure, as soon as it is known."""
    with path.open("w", buffering=1) as lines:
        try:
            for figure in importlib.import_module(f"tests.benchmarks.{name}").figures():
                print(json.dumps(asdict(figure), default=float), file=lines)
        except LeftOut as reason:
            print(json.dumps({"left_out": str(reason)}), file=lines)


def run(name):
    """A fresh process, so that no benchmark inherits another's heap or settings."""
    with tempfile.NamedTemporaryFile("r") as lines:
        command = [sys.executable, "-m", "tests.benchmarks", name, "--into", lines.name]
        status = subprocess.run(command, cwd=HERE.parents[1], stdout=sys.stderr).returncode
        return status, [json.loads(line) for line in lines]


def main():
    known = benchmarks()
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these: {', '.join(known)}")
    parser.add_argument("--into", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no benchmark is called {unknown[0]}; choose from {', '.join(known)}")
    if options.into:
        return measure(options.names[0], options.into)
    figures, notes, has_failed, began_s = [], [], False, time.monotonic()
    for name in options.names or known:
        print(f"-- [{time.monotonic() - began_s:4.0f} s] {name}", file=sys.stderr, flush=True)
        status, entries = run(name)
        for entry in entries:
            if "left_out" in entry:
                notes.append(f"Left out of {name}: {entry['left_out']}.")
            else:
                figures.append(replace(Figure(**entry), name=f"{name}: {entry['name']}"))
        if status:
            has_failed = True
            notes.append(f"{name} FAILED with status {status}; its error is above.")
    missed = sum(figure.is_missed for figure in figures)
    summary = f"{len(figures)} figures in {time.monotonic() - began_s:.0f} s; {missed} missed."
    print(table(figures), "", *notes, summary, sep="\n")
    return has_failed or missed > 0


if __name__ == "__main__":
    sys.exit(main())
