"""Runs a long, pure computation while the event loop goes on renewing the Lease and the session."""

from __future__ import annotations

import asyncio
import contextvars
import gc
import sys
from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock, Thread
from typing import TypeVar

# The loop must win the interpreter back after each call to the system or to SQLite.
SWITCH_EVERY_S = 0.0005
Answer = TypeVar("Answer")
_turn = Lock()  # one at a time, so that their peaks of memory do not add up


async def aside(work: Callable[[], Answer]) -> Answer:
    """Cancelling does not stop work that has begun, so discard whatever it touches."""
    answer: Future[Answer] = Future()
    # A daemon, unlike an executor's thread, cannot keep the process from exiting.
    run_with_log_context = contextvars.copy_context().run
    Thread(target=run_with_log_context, args=(_run, work, answer), name="fold", daemon=True).start()
    return await asyncio.wrap_future(answer)


def _run(work: Callable[[], Answer], answer: Future[Answer]) -> None:
    with _turn:
        if not answer.set_running_or_notify_cancel():
            return
        usual_s = sys.getswitchinterval()
        sys.setswitchinterval(SWITCH_EVERY_S)
        # So many new objects would set off full collections, and each stops every thread.
        gc.disable()
        try:
            answer.set_result(work())
        except BaseException as error:
            answer.set_exception(error)
        finally:
            gc.enable()
            sys.setswitchinterval(usual_s)
