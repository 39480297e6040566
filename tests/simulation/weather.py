"""Every delay and fault between the modelled cluster and the engine."""

# What may become of a command, besides being answered.
FATES = (
    "unsent",  # refused as NotSent
    "lost",  # no effect, and the outcome is unknown
    "unanswered",  # it takes effect, but the outcome is unknown
    "late",  # the outcome is unknown, and then it takes effect
    "silent",  # it takes effect, and no result ever comes
)


class Calm:
    """Everything happens at once and in order, but for what a test puts in the two attributes."""

    most_watch_lag_ms = 0

    def __init__(self):
        self.stalled = set()  # kinds whose watch delivers nothing
        self.fates = []  # (action type, fate), each used once

    def watch_lag_ms(self):
        return 0

    command_lag_ms = result_lag_ms = fold_lag_ms = watch_lag_ms

    def wire_lag_ms(self):
        return 5000

    def fate_of(self, command):
        for entry in self.fates:
            if entry[0] == command.action.type:
                self.fates.remove(entry)
                return entry[1]
        return "answered"

    def shuffled(self, items):
        return list(items)

    def copies_of_record(self):
        return 1

    def batch_size(self, waiting):
        return waiting

    def crashes(self):
        return False


class Storm(Calm):
    """Each seed has its own mix, with some faults left out so that the others can bite."""

    def __init__(self, random):
        super().__init__()
        self._random = random
        self.most_watch_lag_ms = random.choice((0, 300, 4000))
        self._most_lag_ms = random.choice((0, 50, 2500))
        self._mishaps, self._bad_records, self._crashes = (
            random.choice((0, 0.03, 0.2)),
            random.choice((0, 0, 0.02)),
            random.choice((0, 0.03, 0.15)),
        )

    def clear_up(self):
        self._mishaps = self._bad_records = 0

    def watch_lag_ms(self):
        return self._up_to(self.most_watch_lag_ms)

    def command_lag_ms(self):
        stuck = self._random.random() < self._mishaps / 5
        return self._up_to(40_000 if stuck else self._most_lag_ms)

    def result_lag_ms(self):
        stuck = self._random.random() < self._mishaps / 5
        return self._up_to(14_000 if stuck else self._most_lag_ms)

    def fold_lag_ms(self):
        return self._up_to(self._most_lag_ms // 5)

    def wire_lag_ms(self):
        return self._up_to(14_000)

    def fate_of(self, command):
        return self._random.choice(FATES) if self._random.random() < self._mishaps else "answered"

    def shuffled(self, items):
        items = list(items)
        self._random.shuffle(items)
        return items

    def copies_of_record(self):
        return self._random.choice((0, 2, 2)) if self._random.random() < self._bad_records else 1

    def batch_size(self, waiting):
        return self._random.randint(1, waiting)

    def crashes(self):
        return self._random.random() < self._crashes

    def _up_to(self, most_ms):
        return self._random.randint(0, most_ms) if self._random.random() < 0.7 else 0
