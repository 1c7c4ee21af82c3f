"""saxpy as a recorded launch on NVIDIA Warp's CPU device."""

import sys
from typing import Any

import warp as wp  # type: ignore[import-not-found, unused-ignore]
from python_peer import Job, serve


def saxpy(x: wp.array[float], y: wp.array[float], n: int, a: float) -> None:
    i = wp.tid()
    if i < n:
        y[i] = a * x[i] + y[i]


class Warp:
    recorded: Any

    def prepare(self, job: Job) -> None:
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


if __name__ == "__main__":
    wp.config.quiet = True
    warp = Warp()
    sys.exit(serve(warp.prepare, warp.launch))
