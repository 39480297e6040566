"""`podledger`, made to keep up with a stand-in API server whose clock leaps.

Deciders follow the API server's time anyway. Here ticks and trimming come sooner, and the ledger
and the history age by that time too. SIGUSR1 writes a census of memory to the file $CENSUS.
"""

import asyncio
import gc
import os
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace

import orjson

from podledger.bus.embedded import bus, ledger
from podledger.cli.main import main
from podledger.connector import lease, ticker
from podledger.connector.connector import Connector
from podledger.connector.kube.clock import ServerClock
from podledger.connector.watcher import Watcher
from podledger.processor.engine import Engine
from podledger.viewer import changes, role
from podledger.viewer.filing import Filing

BEAT_S = 0.05
# Weighing stops at these, so that each part answers only for what is its own.
BORDERS = (type, ModuleType, FunctionType, asyncio.AbstractEventLoop, asyncio.Future)


def hurry():
    ahead_ms, observe = 0, ServerClock.observe

    def observe_and_follow(clock, *arguments):
        nonlocal ahead_ms
        observe(clock, *arguments)
        ahead_ms = clock.now_ms() - time.time_ns() // 1_000_000

    def time_ns():
        return time.time_ns() + ahead_ms * 1_000_000

    ServerClock.observe = observe_and_follow
    ledger.time = role.time = SimpleNamespace(time_ns=time_ns, monotonic=time.monotonic)
    lease.RENEW_EVERY_S, ticker.LONGEST_GAP_MS = BEAT_S, BEAT_S * 1000
    bus.TRIM_INTERVAL_S = role.SHORTEST_TRIM_REST_S = role.LONGEST_TRIM_REST_S = 4 * BEAT_S
    changes.MOST_KEPT = 500  # a ring, which a short run would not fill


def weigh(root, seen):
    size, waiting = 0, [root]
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(each, BORDERS):
            seen.add(id(each))
            size += sys.getsizeof(each)
            waiting += gc.get_referents(each)
    return size


def census(*_):
    """Rows by table, and bytes by holder. Engines and watchers that are garbage count too."""
    everything = gc.get_objects()
    rows, held, seen = Counter(), Counter(), {id(everything)}
    for engine in (each for each in everything if type(each) is Engine):
        for kind, table in engine.context.store.tables.items():
            rows[kind] += len(table.rows)
        seen.update(map(id, engine.deciders.values()))
        held["rows"] += weigh(engine, seen)
        for name, decider in engine.deciders.items():
            seen.remove(id(decider))
            held[name] += weigh(decider, seen)
    rows["watched"] = sum(len(each.views) for each in everything if type(each) is Watcher)
    for holder in (Connector, Filing):
        found = (each for each in everything if type(each) is holder)
        held[holder.__name__.lower()] = sum(weigh(each, seen) for each in found)
    path = Path(os.environ["CENSUS"])
    path.with_suffix(".new").write_bytes(orjson.dumps({"rows": rows, "bytes": held}))
    path.with_suffix(".new").replace(path)


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, census)
    hurry()
    main()
