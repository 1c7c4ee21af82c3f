"""Seeded random graphs, with the bounds of every value."""

import math
import random
from contextlib import suppress
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from binding import BINARY, BOOL, DTYPES, FLOATS, I32, REDUCE
from bounds import Bounds, Unsure, evaluate, rounded, sure

DTYPES_OF = {
    op: dtypes
    for ops, dtypes in [
        ("sqrt rsqrt exp log sin cos tanh erf floor ceil pow", FLOATS),
        ("neg abs add sub mul div minimum maximum sum max", [*FLOATS, I32]),
        ("lt le gt ge", [*FLOATS, I32]),
        ("not and or", [BOOL]),
        ("eq ne select cast reshape transpose", DTYPES),
    ]
    for op in ops.split()
}
PAIRS = [(op, dtype) for op, dtypes in DTYPES_OF.items() for dtype in dtypes]
# Fusion has the most to get wrong in these.
FAVOURITES = ["sum", "max", "reshape", "transpose", "cast", "add", "mul"]
MOST_ELEMENTS = 200_000


def special_values(dtype):
    if dtype not in FLOATS:
        return [0, 1, -1, 2, -7, 2**31 - 1, -(2**31), 2**24 + 1]
    limits = ml_dtypes.finfo(dtype)
    sizes = [0, 0.5, 1, 2, math.inf, math.nan]
    sizes += [limits.max, limits.smallest_normal, limits.smallest_subnormal]
    return [sign * float(size) for size in sizes for sign in (1, -1)]


@dataclass
class Node:
    op: str
    operands: list[int]
    detail: object
    bounds: Bounds

    def __str__(self):
        detail = "" if self.detail is None or np.size(self.detail) > 8 else self.detail
        kind = f"{self.bounds.dtype}{list(self.bounds.shape)}"
        return f"{kind} {self.op}{self.operands} {' '.join(str(detail).split())}"


class Graph:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes = []
        # The first operation goes through every pair in turn, in large strides.
        op, dtype = PAIRS[seed * 37 % len(PAIRS)]
        while not self.try_to(lambda: self.apply(op, self.leaf(dtype, self.shape()))):
            pass
        for _ in range(self.random.randint(2, 7)):
            while not self.try_to(self.grow):
                pass
        others = self.random.choices(range(len(self.nodes)), k=self.random.randrange(3))
        self.outputs = [len(self.nodes) - 1, *others]

    def __str__(self):
        lines = [f"  {i} = {node}" for i, node in enumerate(self.nodes)]
        return "\n".join([*lines, f"  outputs {self.outputs}"])

    def chance(self, probability):
        return self.random.random() < probability

    def try_to(self, step):
        before = len(self.nodes)
        with suppress(Unsure), np.errstate(all="ignore"):
            step()
            return True
        del self.nodes[before:]
        return False

    def add(self, op, operands, detail=None):
        bounds = evaluate(op, [self.nodes[i].bounds for i in operands], detail)
        self.nodes.append(Node(op, operands, detail, bounds))
        return len(self.nodes) - 1

    def shape(self):
        rank = self.random.choice([0, 1, 2, 2, 2, 3, 3, 4, 8])
        sizes = [1, 2, 3] if rank == 8 else [1, 2, 3, 4, 5, 6, 8]
        dims = self.random.choices(sizes, k=rank)
        if dims and self.chance(0.35):
            unusual = [0, 31, 33, 64, 257, 1000, 5003, 70001]
            dims[self.random.randrange(rank)] = self.random.choice(unusual)
        return dims

    def data(self, dtype, shape):
        if dtype == BOOL:
            return np.asarray(self.numbers.random(shape) < 0.5)
        if dtype == I32:
            reach = self.random.choice([4, 100, 2**31])
            x = self.numbers.integers(-reach, reach, shape)
        elif self.chance(0.5):
            x = self.numbers.integers(-16, 17, shape) / 8
        else:
            x = self.numbers.normal(0, 2, shape)
        if self.chance(0.4):
            x = abs(x)
        if self.chance(0.25):
            specials = self.numbers.choice(special_values(dtype), shape)
            x = np.where(self.numbers.random(shape) < 0.3, specials, x)
        return rounded(x, dtype).astype(dtype)

    def leaf(self, dtype, shape):
        sure(math.prod(shape) <= MOST_ELEMENTS)
        op = "constant" if self.chance(0.2) else "parameter"
        return self.add(op, [], self.data(dtype, shape))

    def partner(self, dtype, *others):
        """A value, old or new, that broadcasts with these."""
        shape = np.broadcast_shapes(*(self.nodes[i].bounds.shape for i in others))

        def fits(node):
            with suppress(ValueError):
                size = math.prod(np.broadcast_shapes(shape, node.bounds.shape))
                return node.bounds.dtype == dtype and size <= MOST_ELEMENTS
            return False

        old = [i for i, node in enumerate(self.nodes) if fits(node)]
        if old and self.chance(0.5):
            return self.random.choice(old)
        if self.chance(0.25):  # Among them, those that tempt an optimiser to simplify.
            value = self.random.choice([0, -0.0, 1, -1, 2, 0.5, 3, 0.1])
            return self.add("scalar", [], rounded(value, dtype).astype(dtype))
        dims = [1 if self.chance(0.3) else 3 if n == 1 else n for n in shape]
        if self.chance(0.3):
            dims = dims[1:] if self.chance(0.7) else [2, *dims][-8:]
        new = self.leaf(dtype, dims)
        sure(fits(self.nodes[new]))
        return new

    def reshaped(self, shape):
        """Any other way to factor the size."""
        left, dims = math.prod(shape), []
        for _ in range(self.random.randrange(4)):
            dims.append(self.random.choice([n for n in range(1, 9) if left % n == 0]))
            left //= dims[-1]
        if left != 1 or self.chance(0.5):
            dims.insert(self.random.randint(0, len(dims)), left)
        return dims

    def apply(self, op, x):
        dtype, shape = self.nodes[x].bounds.dtype, self.nodes[x].bounds.shape
        axes = self.random.sample(range(len(shape)), len(shape))
        if op in BINARY:
            return self.add(op, self.random.sample([x, self.partner(dtype, x)], 2))
        if op == "select":
            y = self.partner(dtype, x)
            return self.add(op, [self.partner(BOOL, x, y), x, y])
        if op in REDUCE:
            count = self.random.choice([1, 1, 1, 2, 2, 8, 0])
            some = [axis - len(shape) * self.chance(0.3) for axis in axes[:count]]
            return self.add(op, [x], {"axes": some, "keep": self.chance(0.5)})
        details = {
            "cast": self.random.choice(DTYPES),
            "reshape": self.reshaped(shape),
            "transpose": axes,
        }
        return self.add(op, [x], details.get(op))

    def grow(self):
        """Mostly from the newest value. Growing from another leaves dead code."""
        x = -1 if self.chance(0.8) else self.random.randrange(len(self.nodes))
        x %= len(self.nodes)
        node = self.nodes[x]
        if node.operands and self.chance(0.1):
            twin = self.add(node.op, node.operands, node.detail)
            self.add("or" if node.bounds.dtype == BOOL else "add", [x, twin])
            return
        op = self.random.choice(FAVOURITES if self.chance(0.6) else list(DTYPES_OF))
        sure(node.bounds.dtype in DTYPES_OF[op])
        self.apply(op, x)
