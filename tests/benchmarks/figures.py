"""How a benchmark reports.

A benchmark is a module of this folder with a function `figures()`, which needs no arguments and
yields a `Figure` for each thing measured. `python -m tests.benchmarks` finds it by that function,
and runs it in a process of its own. To run alone, the module ends with `show(figures())`.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).parents[3] / "shared"


class LeftOut(Exception):
    """Says what a benchmark lacks. The figures that it has already yielded stand."""


@dataclass(frozen=True)
class Figure:
    """With a `peer`, the target bounds the ratio to it. Without one, it bounds `ours` itself."""

    name: str
    ours: float
    unit: str = ""
    peer: float | None = None
    peer_name: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self):
        return self.ours / self.peer if self.peer else None

    @property
    def is_missed(self):
        if self.at_most is not None and not self.ours <= self._bound(self.at_most):
            return True
        return self.at_least is not None and not self.ours >= self._bound(self.at_least)

    def _bound(self, target):
        return target if self.peer is None else target * self.peer

    def cells(self):
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        target = ", ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        return (
            self.name,
            f"{_number(self.ours)} {self.unit}".strip(),
            "" if self.peer is None else f"{_number(self.peer)} ({self.peer_name})",
            "" if self.ratio is None else _number(self.ratio),
            target,
            target and ("MISSED" if self.is_missed else "met"),
        )


def shared(path):
    """A file or folder under ../shared, which a plain clone does not have."""
    if not (SHARED / path).exists():
        raise LeftOut(f"../shared/{path} is absent")
    return SHARED / path


def table(figures):
    """In Markdown, so that it can go into the docs as it is."""
    rows = [("Figure", "podledger", "Peer", "Ratio", "Target", ""), *(f.cells() for f in figures)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def show(figures):
    """Prints the table and exits: with 1 if a target is missed."""
    measured = []
    try:
        for figure in figures:
            measured.append(figure)
    except LeftOut as reason:
        print(f"Left out: {reason}")
    print(table(measured))
    sys.exit(any(figure.is_missed for figure in measured))


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
