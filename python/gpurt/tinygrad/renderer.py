"""tinygrad's CUDA renderer, with compiling left to gpurt."""

from __future__ import annotations

from tinygrad.codegen.opt import tc
from tinygrad.dtype import dtypes
from tinygrad.helpers import ALLOW_TF32, Target
from tinygrad.renderer.cstyle import CStyleLanguage, CUDARenderer
from tinygrad.uop.ops import UOp

from .indexing import read_indexing
from .uses import annotate, summarise


class HostRenderer(CUDARenderer):
    """For the host device, which has no tensor cores."""

    suffix = "host"  # Keeps its BEAM results apart from a GPU's.

    def __init__(self, target: Target) -> None:
        # CUDARenderer's own would load NVRTC. The default compiler passes the source through.
        CStyleLanguage.__init__(self, target)

    def render(self, uops: list[UOp]) -> str:
        uses = [summarise(indexing) for indexing in read_indexing(uops)]
        return annotate(super().render(uops), uses)


class GPURenderer(HostRenderer):
    suffix = ""

    @property
    def tensor_cores(self) -> list[tc.TensorCore]:  # type: ignore[override]
        # tinygrad applies ALLOW_TF32 only to devices named CUDA or NV.
        cores: list[tc.TensorCore] = tc.get_cuda(self.target.arch)
        return [core for core in cores if core.dtype_in != dtypes.float or ALLOW_TF32]
