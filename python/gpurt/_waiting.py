"""Waiting in a way that Ctrl-C can end.

Python handles a signal between two bytecodes of the main thread. The C library's syncs have no
timeout, so that thread polls until the sync has nothing left to wait for.
"""

import math
import threading
import time
from collections.abc import Callable

_SPIN_SECONDS = 100e-6
_LONGEST_NAP_SECONDS = 0.01
# A nap is this part of the time waited so far, which bounds what polling adds to a wait.
_NAP_SHARE = 1 / 32


def handles_signals() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def poll(is_done: Callable[[], bool], seconds: float = math.inf) -> None:
    start = time.monotonic()
    while not is_done() and (waited := time.monotonic() - start) < seconds:
        if waited > _SPIN_SECONDS:
            time.sleep(min(waited * _NAP_SHARE, _LONGEST_NAP_SECONDS))


def poll_if_main(is_done: Callable[[], bool]) -> None:
    if handles_signals():
        poll(is_done)
