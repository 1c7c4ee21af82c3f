"""Finishes a schedule that a failed read is about to cut short.

A copy to another kind of device must raise, since that memory cannot carry a failure. But tinygrad
takes a schedule's tensors for computed before it runs it, so those after the copy would later read
as whatever their memory held. It offers no hook for this, so the schedule is found on the stack.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Sequence

from tinygrad.device import Buffer
from tinygrad.engine.realize import (
    ExecContext,
    get_call_outs_ins,
    pm_exec,
    resolve_params,
    run_linear,
    unwrap_multi,
)
from tinygrad.uop.ops import Ops, UOp

import gpurt


def _without_graphs(calls: Iterable[UOp]) -> Iterator[UOp]:
    for call in calls:
        work = call.src[0]
        is_graph = work.op is Ops.CUSTOM_FUNCTION and work.arg == "graph"
        yield from work.src[0].src if is_graph else [call]


class _Remainder:
    """The calls of a schedule from a failed one on."""

    def __init__(self, context: ExecContext) -> None:
        self._context = context
        # Other devices' allocations that were not written, and why.
        self._lost: dict[Buffer, gpurt.Error] = {}

    def _shards(self, call: UOp) -> list[list[Buffer]]:
        arguments = resolve_params(call, self._context.input_uops)
        return [buffers for buffers, _ in unwrap_multi(call, arguments)]

    def fail(self, call: UOp, error: gpurt.Error) -> None:
        outputs, _ = get_call_outs_ins(call)
        for buffers in self._shards(call):
            # Hand-written source need not list its outputs.
            for output in [buffers[i] for i in outputs] or buffers:
                if output.device.partition(":")[0] != "GPURT":
                    self._lost[output.base] = error
                    continue
                output.ensure_allocated()._buf.taint(
                    f"an earlier copy to another kind of device failed: {error}",
                    stream=output.allocator.dev.stream,
                )

    def run(self, call: UOp) -> None:
        used = (buffer.base for buffers in self._shards(call) for buffer in buffers)
        if lost := next((base for base in used if base in self._lost), None):
            self.fail(call, self._lost[lost])
            return
        try:
            pm_exec.rewrite(call, self._context)
        except gpurt.Error as error:
            self.fail(call, error)


def _finish(calls: Sequence[UOp], failed: UOp, context: ExecContext, error: gpurt.Error) -> None:
    remainder = _Remainder(context)
    remainder.fail(failed, error)
    # If the copy is there twice, the calls in between may have run, and must not run again.
    is_place_known = calls.count(failed) == 1
    for call in _without_graphs(calls[calls.index(failed) + 1 :]):
        if is_place_known:
            remainder.run(call)
        else:
            remainder.fail(call, error)


def finish_schedules(error: gpurt.Error) -> None:
    """Runs what is left of the caller's schedules, and fails what needs the read."""
    frame = inspect.currentframe()
    # A read that `_finish` started is its own to deal with.
    while frame is not None and frame.f_code is not _finish.__code__:
        if frame.f_code is run_linear.__code__ and "call" in frame.f_locals:
            names = frame.f_locals
            _finish(names["linear"].src, names["call"], names["ctx"], error)
        frame = frame.f_back
