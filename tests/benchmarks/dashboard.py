"""What a page of the dashboard costs with 10,000 workloads and one of 100,000 attempts, beside
a history of 100 workloads and one of 100.

    python -m tests.benchmarks.dashboard

News is filed before each request, about the large workload too, as when a page is left open.
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp

from podledger.listener import Address, listening
from podledger.settings import ListenSettings
from podledger.viewer.dashboard.server import routes
from podledger.viewer.store import History
from tests.benchmarks.figures import Figure, show
from tests.benchmarks.startup import run_pod
from tests.dashboard import fleet
from tests.unit.viewer.diary import Diary

SMALL, LARGE = (100, 100), (10_000, 100_000)  # workloads, and attempts of the largest
ROUNDS = 15
MOST_TIMES = 3
BEAT_S = 0.002
PAGES = {
    "overview": "/",
    "workloads": "/workloads",
    "workloads, last page": "/workloads?page=999",
    "workloads, search": "/workloads?q=job+small",
    "largest workload": "/explain/job/big",
    "largest workload, failures": "/explain/job/big?show=failures",
}


def fill(history, workloads, attempts):
    diary, at_ms = fleet.synced(), fleet.ago(120)
    for number in range(workloads):
        pods = 2 if number else attempts
        job = diary.job(at_ms, f"small-{number}" if number else "big", pods)
        for index in range(pods):
            run_pod(diary, job, index, at_ms := at_ms + 20)
            if len(diary.decisions) >= 5000:
                history.add("east", diary.decisions)
                diary.decisions.clear()
        if number % 10 == 1:
            diary.say(at_ms, job, "jobs/fail", "BackoffLimitExceeded")
        elif number % 10:
            diary.say(at_ms, job, "jobs/complete", "CompletionsReached")
    history.add("east", diary.decisions)


def file_news(history):
    diary, now_ms = Diary(), time.time_ns() // 1_000_000
    for name in ("big", "small-10", "small-20"):
        diary.start(now_ms, diary.job(now_ms, name), f"{name}-{time.time_ns()}", "node-1")
    history.add("east", diary.decisions)


async def cpu_ms(session, path, words):
    """Until the page is complete."""
    began_s = time.process_time()
    while True:
        async with session.get(path, raise_for_status=True) as answer:
            if "data-behind" not in (text := await answer.text()):
                assert words in text
                return 1000 * (time.process_time() - began_s)


async def note_delays(delays_ms):
    while True:
        began_s = time.perf_counter()
        await asyncio.sleep(BEAT_S)
        delays_ms.append(1000 * (time.perf_counter() - began_s - BEAT_S))


async def measure(folder, workloads, attempts):
    """The cost of each page, of the first visits, and the event loop's delays during those."""
    with History(folder) as history:
        fill(history, workloads, attempts)
        serving = listening(Address("127.0.0.1", 0), ListenSettings(), routes(folder, None))
        async with serving as bound, aiohttp.ClientSession(f"http://{bound}") as session:
            watching = asyncio.create_task(note_delays(delays_ms := []))
            first_ms = {
                "overview": await cpu_ms(session, "/", f"{workloads:,} workloads"),
                "largest workload": await cpu_ms(
                    session, "/explain/job/big", f"{attempts:,} attempts"
                ),
            }
            watching.cancel()
            pages_ms = {}
            for name, path in PAGES.items():
                taken_ms = []
                for _ in range(ROUNDS):
                    file_news(history)
                    taken_ms.append(await cpu_ms(session, path, "data-row"))
                pages_ms[name] = statistics.median(taken_ms)
    return pages_ms, first_ms, max(delays_ms)


def figures():
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (
            asyncio.run(measure(Path(scratch, str(size[0])), *size)) for size in (SMALL, LARGE)
        )
    peer = "100 workloads"
    for name, ours in large[0].items():
        yield Figure(f"{name}, CPU", ours, "ms", small[0][name], peer, at_most=MOST_TIMES)
    for name, ours in large[1].items():
        yield Figure(f"{name}, first visit, CPU", ours, "ms", small[1][name], peer)
    yield Figure("longest delay of the event loop", large[2], "ms", small[2], peer)


if __name__ == "__main__":
    show(figures())
