"""An Adam step in NumPy: in float32 and in place, so that it allocates nothing."""

import ctypes
import sys

import numpy as np
from python_peer import Job, serve

RATE, BETA1, BETA2, EPSILON = 1e-3, 0.9, 0.999, 0.25  # As in workloads.h.


class Adam:
    def prepare(self, job: Job) -> None:
        self.gradients, self.weights = (
            np.ctypeslib.as_array((ctypes.c_float * job.n).from_address(data))
            for data in (job.inputs[0], job.output)
        )
        self.mean, self.variance, self.scratch = np.zeros((3, job.n), np.float32)
        self.steps_taken = 0

    def step(self) -> None:
        self.steps_taken += 1
        scratch = self.scratch
        self.mean *= BETA1
        self.mean += np.multiply(self.gradients, 1 - BETA1, out=scratch)
        np.square(self.gradients, out=scratch)
        scratch *= 1 - BETA2
        self.variance *= BETA2
        self.variance += scratch

        # Moving the variance's correction into the scalars saves a pass.
        correction = (1 - BETA2**self.steps_taken) ** 0.5
        np.sqrt(self.variance, out=scratch)
        scratch += EPSILON * correction
        np.divide(self.mean, scratch, out=scratch)
        scratch *= RATE * correction / (1 - BETA1**self.steps_taken)
        self.weights -= scratch

    def launch(self, count: int) -> None:
        for _ in range(count):
            self.step()


if __name__ == "__main__":
    adam = Adam()
    sys.exit(serve(adam.prepare, adam.launch))
