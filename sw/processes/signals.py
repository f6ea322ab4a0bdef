"""Stopping by a signal, in the places where its exception would do harm or be lost."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_UNWINDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1
_AGAIN_SECONDS = 0.01  # by when the finaliser has returned


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Python's handlers run after the block. A mask holds for one thread, and for its children."""
    received: list[int] = []
    try:
        with ExitStack() as handlers:
            if threading.current_thread() is threading.main_thread():  # no other runs a handler
                for number in _UNWINDING_SIGNALS:
                    if callable(handler := signal.getsignal(number)):
                        handlers.callback(signal.signal, number, handler)
                        signal.signal(number, lambda which, _: received.append(which))
            yield
    finally:
        for which in received:
            signal.raise_signal(which)


def repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """For `sys.unraisablehook`. Python prints a Ctrl-C that lands in a finaliser, and goes on."""
    if lost.exc_type is KeyboardInterrupt:
        main = threading.main_thread().ident
        threading.Timer(_AGAIN_SECONDS, signal.pthread_kill, (main, signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)
