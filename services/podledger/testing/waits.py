"""Wait for a condition, never for a length of time."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import TypeVar, overload

T = TypeVar("T")

POLL_S = 0.05
LONGEST_SHOWN = 500


@overload
async def until(
    predicate: Callable[[], Awaitable[T | None]], timeout: float = 60, what: str | None = None
) -> T: ...
@overload
async def until(
    predicate: Callable[[], T | None], timeout: float = 60, what: str | None = None
) -> T: ...
async def until(
    predicate: Callable[[], object], timeout: float = 60, what: str | None = None
) -> object:
    """The first truthy value of `predicate`, which may be asynchronous.

    After `timeout` seconds, raises a TimeoutError that names `what` (by default, the predicate
    and where it is written) and its last value. The predicate's own errors pass through.
    """
    last = "it never returned"
    try:
        async with asyncio.timeout(timeout) as limit:
            while True:
                value = predicate()
                if inspect.isawaitable(value):
                    value = await value
                if value:
                    return value
                last = f"its last value was {repr(value)[:LONGEST_SHOWN]}"
                await asyncio.sleep(POLL_S)
    except TimeoutError:
        if not limit.expired():
            raise
    raise TimeoutError(f"waited {timeout:g} s for {what or _describe(predicate)}: {last}")


def _describe(predicate: Callable[[], object]) -> str:
    if not inspect.isfunction(predicate):
        return repr(predicate)
    code = predicate.__code__
    return f"{predicate.__name__} ({code.co_filename}:{code.co_firstlineno})"
