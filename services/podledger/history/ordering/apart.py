"""Runs the reading half of a replay in a second process, so that the two halves overlap."""

from __future__ import annotations

import multiprocessing
import pickle
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from podledger.errors import Failure
from podledger.history import pickling
from podledger.history.coverage import Coverage
from podledger.history.ordering.news import News, Tell

MOST_QUEUED_MESSAGES = 24


@contextmanager
def news_from_another_process(produce: Callable[[Tell], None]) -> Iterator[Iterator[News]]:
    """Enter this before starting a thread or opening a database, because it forks."""
    forking = multiprocessing.get_context("fork")
    receiver, sender = forking.Pipe(duplex=False)
    child = forking.Process(target=_produce, args=(produce, sender, receiver), daemon=True)
    child.start()
    sender.close()
    try:
        yield _receive(receiver)
    finally:
        receiver.close()
        child.terminate()
        child.join()


def _receive(receiver: Connection) -> Iterator[News]:
    news = None
    while not isinstance(news, Coverage):
        try:
            message = receiver.recv_bytes()
        except (EOFError, OSError):
            raise Failure("the process that reads the logs has died") from None
        news = pickle.loads(message)
        if isinstance(news, Exception):
            raise news
        yield news


def _produce(produce: Callable[[Tell], None], sender: Connection, receiver: Connection) -> None:
    receiver.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers it for both
    # Events come in bursts that are larger than a pipe.
    messages: queue.Queue[bytes] = queue.Queue(MOST_QUEUED_MESSAGES)
    thread = threading.Thread(target=_send, args=(messages, sender))
    thread.start()

    def tell(news: News) -> None:
        messages.put(pickling.dumps(news))

    try:
        produce(tell)
    except (Failure, OSError) as error:
        messages.put(pickle.dumps(error))
    finally:
        messages.put(b"")
        thread.join()


def _send(messages: queue.Queue[bytes], sender: Connection) -> None:
    with suppress(BrokenPipeError):
        while message := messages.get():
            sender.send_bytes(message)
        return
    signal.raise_signal(signal.SIGTERM)  # the parent is gone
