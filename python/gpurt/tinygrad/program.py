"""A tinygrad program as a gpurt kernel."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tinygrad.codegen import to_program_cache
from tinygrad.device import Program, TinyELF

import gpurt

from .footprint import Indexing, find_footprint
from .uses import Span, Use, depends_on_values, spans, split_annotation

if TYPE_CHECKING:
    from .device import GPURTDevice

Declared = gpurt.In | gpurt.Out | gpurt.InOut
Dimensions = tuple[int, ...]

_DECLARE: dict[str, type[Declared]] = {
    "in": gpurt.In,
    "out": gpurt.Out,
    "inout": gpurt.InOut,
}
_RANGES_OF_A_LAUNCH = 8000  # gpurt takes 8,191, with the arguments.


class Launch(NamedTuple):
    """All that can differ between two launches of a program."""

    buffers: Sequence[gpurt.Buffer]
    values: tuple[int, ...]
    grid: Dimensions
    block: Dimensions
    most_runs: int  # For a buffer that is used in part. With 0 it is declared whole.


class Arguments(NamedTuple):
    direct: list[Declared | int]
    indirect: list[Declared]


def grid_of(global_size: Sequence[int]) -> Dimensions:
    """A symbolic size may come to 0 along any axis, and gpurt takes that only along x."""
    return tuple(global_size) if min(global_size) > 0 else (0, 1, 1)


def _uses_of_foreign_source(obj: TinyELF) -> list[Use]:
    """Hand-written source comes with a list of outputs at most, and they may be written in part."""
    known = (
        made.arg for made in to_program_cache.values() if made.key == obj.profile_key
    )
    outputs = next((info.outs for info in known), ())
    slots = [slot for _, slot, _, _ in obj.signature]
    return [
        Use(None, "in" if outputs and slot not in outputs else "inout")
        for slot in slots
    ]


class GPURTProgram(Program["GPURTDevice"]):
    def __init__(self, dev: GPURTDevice, obj: TinyELF) -> None:
        source, uses = split_annotation(obj.lib.decode())
        self._device = dev
        self._uses = _uses_of_foreign_source(obj) if uses is None else uses
        self._parts = {
            i: use.indexing for i, use in enumerate(self._uses) if use.indexing
        }
        self._is_symbolic = any(map(depends_on_values, self._parts.values()))
        self._spans = functools.lru_cache(maxsize=8)(
            functools.partial(_find_spans, self._parts)
        )
        self._kernel = gpurt.Kernel(
            source, obj.name, client=dev.client, file_name=f"{obj.name}.cu"
        )
        self.is_broken = not self._compile()

    def _compile(self) -> bool:
        """Now, to keep it out of timings. Each launch will give an error to its own outputs."""
        try:
            self._kernel.compile(self._device.index)
        except gpurt.Error:
            return False
        return True

    @property
    def uses_parts(self) -> bool:
        return bool(self._parts)

    def arguments(self, launch: Launch) -> Arguments:
        """A buffer that is used in part is passed as a pointer to no bytes, and the parts are
        declared beside the arguments."""
        parts: dict[int, list[Span]] = {}
        if self._parts and launch.most_runs > 0:
            parts = self._spans(
                launch.values if self._is_symbolic else (), launch.most_runs
            )
        direct: list[Declared | int] = []
        indirect: list[Declared] = []
        for i, buffer in enumerate(launch.buffers):
            size, access, _ = (
                self._uses[i] if i < len(self._uses) else Use(None, "inout")
            )
            if size != buffer.nbytes:
                direct.append(
                    gpurt.In(buffer) if access == "in" else gpurt.InOut(buffer)
                )
            elif i in parts:
                direct.append(gpurt.In(buffer.slice(0, 0)))
                indirect += (
                    _DECLARE[how](buffer.slice(a, b - a)) for how, a, b in parts[i]
                )
            else:
                direct.append(_DECLARE[access](buffer))
        return Arguments([*direct, *launch.values], indirect)

    def submit(
        self, launch: Launch, arguments: Arguments, stream: gpurt.Stream
    ) -> bool:
        """Whether it was queued. If not, its outputs carry the reason."""
        refusal = self._kernel.launch(
            *arguments.direct,
            indirect=arguments.indirect,
            grid=launch.grid,
            block=launch.block,
            stream=stream,
        )
        return refusal is None

    def __call__(
        self,
        *bufs: gpurt.Buffer,
        global_size: Dimensions = (1, 1, 1),
        local_size: Dimensions = (1, 1, 1),
        vals: tuple[int, ...] = (),
        wait: bool = False,
        timeout: int | None = None,
    ) -> float | None:
        """With `wait`, its seconds: infinite if it failed, so that no search prefers it.

        `timeout` is advice that is not taken, since a GPU cannot stop a kernel.
        """
        device = self._device
        most_runs = device.most_runs(self.is_broken) if self._parts else 0
        launch = Launch(
            bufs, tuple(vals), grid_of(global_size), tuple(local_size), most_runs
        )
        arguments = self.arguments(launch)
        if not wait:
            self.submit(launch, arguments, device.stream)
            return None
        failures = device.client.stats().failed
        was_queued, seconds = device.timed(
            lambda: self.submit(launch, arguments, device.stream)
        )
        return (
            seconds
            if was_queued and device.client.stats().failed == failures
            else math.inf
        )


def _find_spans(
    parts: dict[int, Indexing], values: tuple[int, ...], most_runs: int
) -> dict[int, list[Span]]:
    # Each buffer has three sets of runs.
    most_runs = min(most_runs, _RANGES_OF_A_LAUNCH // (3 * len(parts)))
    return {
        i: spans(find_footprint(part, values), most_runs) for i, part in parts.items()
    }
