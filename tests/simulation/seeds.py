"""How many seeds the simulators run, and in what portions."""

import os
from contextlib import contextmanager

SEEDS = int(os.environ.get("SIMULATION_SEEDS", "200"))
AT_ONCE = 50


def seeds_from(first, end):
    return range(first, min(first + AT_ONCE, end))


@contextmanager
def naming(seed):
    try:
        yield
    except Exception as error:
        error.add_note(f"seed {seed}")
        raise
