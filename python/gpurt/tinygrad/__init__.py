"""Importing this module gives tinygrad the devices GPURT, GPURT:1 and so on.

    import gpurt.tinygrad
    from tinygrad import Tensor

    print((Tensor([1, 2, 3], device="GPURT") * 2).tolist())

They are the devices of `gpurt.default_client()`. Reading a tensor whose work failed raises
`gpurt.TaintedError`.
"""

import sys

from . import _version_check as _version_check

# isort: split
from tinygrad.device import ALL_DEVICES

from . import device
from .device import buffer

__all__ = ["buffer"]

# tinygrad finds a device by importing a module of this name.
sys.modules["tinygrad.runtime.ops_gpurt"] = device
# Even `x * 2` needs a default device, and without clang or a GPU tinygrad has none of its own.
ALL_DEVICES.append("GPURT")
