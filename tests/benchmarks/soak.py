"""Ten retention periods of work for every decider, on the embedded bus. Nothing may grow.

    python -m tests.benchmarks.soak [--days N]

The API server is a stand-in whose clock leaps. Every retention is a day, and each day has an epoch
and a round of work. The most in the last three days is set against the most in three early ones.
"""

import argparse
import asyncio
import signal
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import orjson

from podledger.testing.processes import LOOPBACK, free_port
from podledger.testing.waits import until
from tests.benchmarks.figures import Figure, show
from tests.e2e.controller import Controller
from tests.standin.cluster import Cluster
from tests.standin.life import SETTINGS, Life
from tests.standin.running import EVERY_DECIDER, HURRIED, leap, memory_mib
from tests.standin.server import serving

WARM_DAYS, WINDOW_DAYS = 3, 3
DAYS = WARM_DAYS + 10
RETENTIONS = ("retention=1d", "history.retention=1d", "health.memory=1d")
# Level work makes a level store. One that kept everything would be over twice its early size.
LEVEL = 1.25
# These depend on how events fell into records, or on when trimming last ran.
UNEVEN, ROUGHLY_LEVEL = ("held by filing", ".db events", ".db decisions"), 1.75


async def take_stock(controller, census):
    """The size of every store, by its name and unit."""
    census.unlink(missing_ok=True)
    controller.server.process.send_signal(signal.SIGUSR1)
    await until(census.exists, 120, "the census")
    counted = orjson.loads(census.read_bytes())
    stock = {("resident memory", "MiB"): memory_mib(controller, "VmRSS")}
    stock |= {(f"held by {name}", "KiB"): size / 1024 for name, size in counted["bytes"].items()}
    stock |= {(f"{kind} rows", ""): count for kind, count in counted["rows"].items()}
    for file in ("ledger.db", "history.db"):
        with closing(sqlite3.connect(controller.state / file)) as database:
            [(size,)] = database.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            )
            stock[file, "KiB"] = size / 1024
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            for (table,) in tables.fetchall():
                [(count,)] = database.execute(f"SELECT count(*) FROM {table}")
                stock[f"{file} {table}", ""] = count
    return stock


async def soak(folder, days):
    cluster, kubeconfig, census = Cluster("soak"), folder / "kubeconfig", folder / "census.json"
    flags = [f"--set={each}" for each in (*SETTINGS, *RETENTIONS)]
    flags += ["--kubeconfig", kubeconfig, "--listen", f"{LOOPBACK}:{free_port()}", *EVERY_DECIDER]
    controller = Controller(folder, *flags, env={"CENSUS": str(census)}, program=HURRIED)
    life, stocks = Life(cluster), []
    async with serving([cluster], kubeconfig):
        try:
            await controller.start().watching()
            for day in range(days):
                await life.play_round(f"day-{day}")
                await leap(cluster, 24 * 3600)
                cluster.expire_watches("pods")
                await controller.logged('"Synced"', day + 2)
                await leap(cluster, 600)
                stocks.append(await take_stock(controller, census))
                print(f"day {day}: {stocks[-1]['resident memory', 'MiB']:.0f} MiB", flush=True)
            assert "set-aside" not in controller.log, controller.log
        finally:
            controller.kill()
    return stocks


def figures(days=DAYS):
    with tempfile.TemporaryDirectory() as folder:
        stocks = asyncio.run(soak(Path(folder), days))
    early, late = stocks[WARM_DAYS : WARM_DAYS + WINDOW_DAYS], stocks[-WINDOW_DAYS:]
    for store in stocks[-1]:
        before, after = (max(each.get(store, 0) for each in window) for window in (early, late))
        if after:
            level = ROUGHLY_LEVEL if store[0].endswith(UNEVEN) else LEVEL
            yield Figure(store[0], after, store[1], max(before, 1), "early on", at_most=level)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=DAYS)
    show(figures(parser.parse_args().days))
