"""What became of every record that was read."""

from __future__ import annotations

from dataclasses import dataclass, field, fields

MOST_PROBLEMS = 100


@dataclass(slots=True)
class Coverage:
    files: int = 0
    skipped_files: int = 0  # in folders, holding no record
    records: int = 0
    repeated: int = 0
    ignored: int = 0  # of other kinds, verbs, stages or clusters
    refused: int = 0  # or dry runs
    without_bodies: int = 0
    without_object: int = 0  # changes to an object that the log has not shown
    broken: int = 0
    cut_off: int = 0
    problems: list[str] = field(default_factory=list)  # the first broken or cut-off records

    @property
    def used(self) -> int:
        needless = self.repeated + self.ignored + self.refused
        lacking = self.without_bodies + self.without_object + self.broken + self.cut_off
        return self.records - needless - lacking

    def note_broken(self, problem: str, *, cut_off: bool = False) -> None:
        self.cut_off += cut_off
        self.broken += not cut_off
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append(problem)

    def add(self, other: Coverage) -> None:
        for each in fields(self):
            setattr(self, each.name, getattr(self, each.name) + getattr(other, each.name))
        del self.problems[MOST_PROBLEMS:]
