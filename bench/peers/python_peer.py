"""peer.h for a script whose arguments are LIBPEER WORKLOAD.

The library times and checks it like the peers in C.
"""

import ctypes
import sys
from collections.abc import Callable

MAX_INPUTS = 3


class Job(ctypes.Structure):
    """`job` of peer.h."""

    _fields_ = (
        ("kernel", ctypes.c_char_p),
        ("option", ctypes.c_char_p),
        ("grid", ctypes.c_uint * 2),
        ("block", ctypes.c_uint * 2),
        ("n", ctypes.c_int),
        ("factor", ctypes.c_float),
        ("input_count", ctypes.c_size_t),
        ("input_sizes", ctypes.c_size_t * MAX_INPUTS),
        ("output_size", ctypes.c_size_t),
        ("inputs", ctypes.c_void_p * MAX_INPUTS),
        ("output", ctypes.c_void_p),
    )


def serve(prepare: Callable[[Job], None], launch: Callable[[int], None]) -> int:
    """A launch must have finished when it returns, and work in the job's own memory."""
    library, workload = sys.argv[1:]
    already_done = ctypes.CFUNCTYPE(None)(lambda: None)
    calls = (
        ctypes.CFUNCTYPE(None, ctypes.POINTER(Job))(lambda job: prepare(job.contents)),
        ctypes.CFUNCTYPE(None, ctypes.c_uint)(launch),
        already_done,
        already_done,
    )
    peer = (ctypes.c_void_p * len(calls))(*(ctypes.cast(call, ctypes.c_void_p) for call in calls))
    return int(ctypes.CDLL(library).peer_serve(peer, workload.encode()))
