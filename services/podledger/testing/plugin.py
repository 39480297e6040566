"""The kit's fixtures: put `pytest_plugins = ["podledger.testing.plugin"]` in conftest.py.

Nothing starts until a test asks for `cluster`.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from podledger.testing.cluster import Cluster
from podledger.testing.scheduler import Scheduler

BUILT_IN = {"podledger": Scheduler.podledger, "kube-scheduler": Scheduler.kube_scheduler}
LOG_TAIL_BYTES = 8_000
_LOG = pytest.StashKey[tuple[Path, int]]()  # and its size when the test began


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("podledger", "tests of scheduling")
    group.addoption(
        "--scheduler",
        default="podledger",
        help="podledger (the default), kube-scheduler, or a command with {kubeconfig} in it",
    )
    group.addoption("--scheduler-name", help="the spec.schedulerName that it answers to")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "scheduling: uses the cluster of podledger.testing")


def pytest_itemcollected(item: pytest.Item) -> None:
    if "_podledger_session" in getattr(item, "fixturenames", ()):
        item.add_marker("scheduling")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    """A failed test's report gets what the scheduler logged meanwhile."""
    try:
        return (yield)
    finally:
        if _LOG in item.stash:
            path, start = item.stash[_LOG]
            with path.open("rb") as log:
                log.seek(max(start, path.stat().st_size - LOG_TAIL_BYTES))
                item.add_report_section("call", "scheduler", log.read().decode(errors="replace"))


@pytest.fixture
def scheduler(request: pytest.FixtureRequest) -> Scheduler:
    """The scheduler under test, from --scheduler. Override or parametrize it to choose in code."""
    choice, name = map(request.config.getoption, ("--scheduler", "--scheduler-name"))
    named = {"name": name} if name else {}
    return BUILT_IN[choice](**named) if choice in BUILT_IN else Scheduler(choice, **named)


@pytest.fixture(scope="session")
def _podledger_session() -> Iterator[Callable[[Scheduler], Cluster]]:
    """Gives the one cluster, with this scheduler running."""
    with ExitStack() as stack:
        started: list[Cluster] = []

        def cluster_with(scheduler: Scheduler) -> Cluster:
            if not started:
                started.append(stack.enter_context(Cluster(scheduler)))
            started[0].start_scheduler(scheduler)
            return started[0]

        yield cluster_with


@pytest.fixture
def cluster(
    request: pytest.FixtureRequest,
    scheduler: Scheduler,
    _podledger_session: Callable[[Scheduler], Cluster],
) -> Iterator[Cluster]:
    """A cluster with no nodes or pods, and a new namespace. Tests share its servers."""
    if not isinstance(scheduler, Scheduler):
        raise TypeError(f"`scheduler` must be a podledger.testing.Scheduler, not {scheduler!r}")
    shared = _podledger_session(scheduler)
    log = shared._process.log
    request.node.stash[_LOG] = log, log.stat().st_size
    yield shared
    shared.reset()
