"""Using a second core. The processor model is Python, so that takes a second process."""

import logging
import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from systemorph.sw.processes.child import when_released

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_STOPPING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


@contextmanager
def in_background(work: Callable[[], _Result]) -> Iterator[Callable[[], _Result]]:
    """Gives a function that waits for the result. Only that and files come back from `work`.

    The process is a fork, which needs no imports, and it never outlives the block or its parent.
    """
    ours, theirs = socket.socketpair()
    # A signal that came straight after the fork would run the parent's clean-up in the child.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING_SIGNALS)
    child = 0
    try:
        with theirs:
            if not (child := os.fork()):
                ours.close()
                try:
                    _serve(work, theirs)
                finally:  # the hang-up may land in _serve's own exit
                    os._exit(0)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

        def result() -> _Result:
            with ours.makefile("rb") as stream:
                answer = stream.read()
            # Work that failed is done again here, to raise its error with everything in place.
            return pickle.loads(answer) if answer else work()

        yield result
    finally:
        ours.close()
        if child:
            os.waitpid(child, 0)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def map_in_pairs(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Every second item is done in the background."""
    if len(items) < 2:
        return [work(item) for item in items]
    with in_background(lambda: [work(item) for item in items[1::2]]) as others:
        halves = [work(item) for item in items[::2]], others()
    return [halves[index % 2][index // 2] for index in range(len(items))]


def _serve(work: Callable[[], object], parent: socket.socket) -> NoReturn:
    worker = threading.get_ident()
    try:
        logging.disable()
        for number in _STOPPING_SIGNALS:
            signal.signal(number, lambda *_: None)  # unlike SIG_IGN, not passed on to GCC
        signal.signal(signal.SIGUSR1, lambda *_: sys.exit())  # unwinds, which stops GCC too
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPPING_SIGNALS)
        when_released(lambda: signal.pthread_kill(worker, signal.SIGUSR1), parent.fileno())
        parent.sendall(pickle.dumps(work()))
    finally:
        os._exit(0)
