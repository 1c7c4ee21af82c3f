"""Refuses any tinygrad but the one whose internals this device is written against."""

from importlib import metadata

REQUIRED = "0.14.0"

try:
    _found = metadata.version("tinygrad")
except metadata.PackageNotFoundError:
    _found = "none"

if _found != REQUIRED:
    raise ImportError(
        f"gpurt.tinygrad needs tinygrad {REQUIRED}, but {_found} is installed: "
        f"pip install tinygrad=={REQUIRED}",
        name="tinygrad",
    )
