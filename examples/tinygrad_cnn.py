"""Trains a small CNN through tinygrad on gpurt, beside the same network in PyTorch on the CPU.

    pip install '.[tinygrad]' torch
    python examples/tinygrad_cnn.py

The two start from the same weights and see the same batches. Every gradient is compared at every
step, so an error would also build up in the weights.
"""

import sys
import time
from typing import cast

import gpurt.tinygrad
import numpy as np
import torch
from numpy.typing import NDArray
from tinygrad import Context, Tensor, TinyJit, nn
from torch.nn import functional

Floats = NDArray[np.float32]
Labels = NDArray[np.int32]

SIDE, CLASSES, BATCH, STEPS = 16, 4, 32, 60
RATE, MOMENTUM = 0.05, 0.9
TOLERANCE = 1e-3  # Of a gradient's largest element.
SHAPES = [(8, 1, 3, 3), (8,), (16, 8, 3, 3), (16,), (16 * 4 * 4, CLASSES), (CLASSES,)]


def make_batch(random: np.random.Generator) -> tuple[Floats, Labels]:
    """Faint stripes in noise. The label is their direction."""
    labels = random.integers(CLASSES, size=BATCH, dtype=np.int32)
    angles = (labels * np.pi / CLASSES).reshape(BATCH, 1, 1, 1)
    rows, columns = np.indices((SIDE, SIDE))
    phases = random.uniform(0, 2 * np.pi, angles.shape)
    stripes = np.sin(rows * np.cos(angles) + columns * np.sin(angles) + phases)
    return (0.5 * stripes + random.normal(0, 0.5, stripes.shape)).astype(np.float32), labels


class OnGpurt:
    def __init__(self, weights: list[Floats]) -> None:
        self.weights = [Tensor(initial).realize() for initial in weights]
        self.optimiser = nn.optim.SGD(self.weights, lr=RATE, momentum=MOMENTUM)
        self.replay = TinyJit(self.learn)

    def logits(self, x: Tensor) -> Tensor:
        first, first_bias, second, second_bias, dense, dense_bias = self.weights
        x = cast(Tensor, x.conv2d(first, first_bias, padding=1).relu().max_pool2d())
        x = x.conv2d(second, second_bias, padding=1).relu().avg_pool2d()
        return x.flatten(1) @ dense + dense_bias

    def learn(self, images: Tensor, labels: Tensor) -> list[Tensor]:
        self.optimiser.zero_grad()
        loss = self.logits(images).sparse_categorical_crossentropy(labels).backward()
        results = [loss, *(weight.grad for weight in self.weights if weight.grad is not None)]
        Tensor.realize(*results)
        with Context(TRAINING=1):
            self.optimiser.step()
        return results

    def step(self, images: Floats, labels: Labels) -> list[Floats]:
        """The loss, then the gradients."""
        return [result.numpy() for result in self.replay(Tensor(images), Tensor(labels))]


class InPyTorch:
    def __init__(self, weights: list[Floats]) -> None:
        self.weights = [torch.tensor(initial, requires_grad=True) for initial in weights]
        self.optimiser = torch.optim.SGD(self.weights, lr=RATE, momentum=MOMENTUM)

    def logits(self, x: torch.Tensor) -> torch.Tensor:
        first, first_bias, second, second_bias, dense, dense_bias = self.weights
        x = functional.max_pool2d(functional.conv2d(x, first, first_bias, padding=1).relu(), 2)
        x = functional.avg_pool2d(functional.conv2d(x, second, second_bias, padding=1).relu(), 2)
        return x.flatten(1) @ dense + dense_bias

    def step(self, images: Floats, labels: Labels) -> list[Floats]:
        logits = self.logits(torch.tensor(images))
        loss = functional.cross_entropy(logits, torch.tensor(labels).long())
        gradients = torch.autograd.grad(loss, self.weights)
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.grad = gradient
        self.optimiser.step()
        return [result.detach().numpy() for result in (loss, *gradients)]


def largest_error(ours: list[Floats], theirs: list[Floats]) -> float:
    pairs = zip(ours, theirs, strict=True)
    return float(np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in pairs]))


def main() -> int:
    random = np.random.default_rng(0)
    weights = [random.normal(0, 0.15, shape).astype(np.float32) for shape in SHAPES]
    ours, theirs = OnGpurt(weights), InPyTorch(weights)
    print(f"device: {gpurt.default_client().devices[0].name}")
    print("step  loss on gpurt  in PyTorch  largest error  seconds")
    errors = []
    for step in range(STEPS):
        batch, start = make_batch(random), time.perf_counter()
        results = ours.step(*batch)
        seconds, expected = time.perf_counter() - start, theirs.step(*batch)
        errors.append(largest_error(results, expected))
        if step < 3 or step % 10 == 9:
            print(
                f"{step:4} {results[0]:14.6f} {expected[0]:11.6f} {errors[-1]:14.1e} {seconds:8.3f}"
            )

    images, labels = make_batch(random)
    accuracy = np.mean(ours.logits(Tensor(images)).argmax(1).numpy() == labels)
    print(f"largest error in any gradient: {np.max(errors):.1e}; allowed: {TOLERANCE:.0e}")
    print(f"accuracy on a new batch: {accuracy:.0%}; chance: {1 / CLASSES:.0%}")
    return 0 if np.max(errors) <= TOLERANCE and accuracy >= 3 / CLASSES else 1


if __name__ == "__main__":
    with Context(DEV="GPURT"):
        sys.exit(main())
