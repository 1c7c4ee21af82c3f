"""saxpy as a recorded launch on NVIDIA Warp's CPU device.

usage: warp_peer.py LIBPEER WORKLOAD. The library times and checks it like the peers in C.
"""

import ctypes
import sys
from typing import Any

import warp as wp  # type: ignore[import-not-found, unused-ignore]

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


def saxpy(x: wp.array[float], y: wp.array[float], n: int, a: float) -> None:
    i = wp.tid()
    if i < n:
        y[i] = a * x[i] + y[i]


class Warp:
    recorded: Any

    def prepare(self, address: int) -> None:
        job = Job.from_address(address)
        x, y = (
            wp.array(ptr=data, dtype=float, shape=job.n, device="cpu")
            for data in (job.inputs[0], job.output)
        )
        self.recorded = wp.launch(
            wp.kernel(saxpy, enable_backward=False),
            dim=job.grid[0] * job.block[0],
            inputs=[x, y, job.n, job.factor],
            device="cpu",
            record_cmd=True,
        )

    def launch(self, count: int) -> None:
        launch = self.recorded.launch
        for _ in range(count):
            launch()


def main() -> int:
    library, workload = sys.argv[1:]
    wp.config.quiet = True
    warp = Warp()
    # A launch on the CPU has finished when it returns, and works in the job's own memory.
    already_done = ctypes.CFUNCTYPE(None)(lambda: None)
    calls = (
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(warp.prepare),
        ctypes.CFUNCTYPE(None, ctypes.c_uint)(warp.launch),
        already_done,
        already_done,
    )
    peer = (ctypes.c_void_p * len(calls))(
        *(ctypes.cast(call, ctypes.c_void_p) for call in calls)
    )
    return int(ctypes.CDLL(library).peer_serve(peer, workload.encode()))


if __name__ == "__main__":
    sys.exit(main())
