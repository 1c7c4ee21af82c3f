"""Files pass both ways between gpurt and the safetensors package."""

import math
import tempfile
import unittest
from pathlib import Path

import binding
import numpy as np
import safetensors
import safetensors.numpy

SHAPES = [(), (1,), (3,), (0,), (2, 0, 5), (7, 9), (1, 2, 1, 2, 1, 2, 1, 3)]
NAMES = ["", "größe.权重.🙂", 'a "quoted" \\ name\n', "x" * 1000]
METADATA = {"format": "pt", "": "", "ключ": '{"nested": ["🙂"]}'}


def arrays_of_every_kind():
    """Random bits, so there are NaNs with payloads among them."""
    random = np.random.default_rng(1)
    arrays = {name: np.full(i, i, np.int32) for i, name in enumerate(NAMES)}
    for dtype in binding.DTYPES:
        for shape in SHAPES:
            limit = 2 if dtype == binding.BOOL else 256
            bits = random.integers(0, limit, math.prod(shape) * dtype.itemsize, np.uint8)
            arrays[f"{dtype}{shape}"] = bits.view(dtype).reshape(shape)
    return arrays


def comparable(arrays):
    return {
        name: None if x is None else (x.dtype, x.shape, x.tobytes()) for name, x in arrays.items()
    }


class TensorFiles(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name, "tensors.safetensors")

    def load(self):
        return binding.made("archive", "load", bytes(self.path))

    def assert_package_reads(self, arrays, metadata):
        with safetensors.safe_open(self.path, "numpy") as file:
            self.assertEqual(file.metadata() or {}, metadata)
        found = safetensors.numpy.load_file(self.path)
        self.assertEqual(comparable(found), comparable(arrays))

    def assert_gpurt_reads(self, arrays, metadata):
        with self.load() as archive:
            found, found_metadata = binding.contents(archive)
        self.assertEqual(found_metadata, metadata)
        self.assertEqual(comparable(found), comparable(arrays))

    def test_the_package_reads_what_gpurt_writes(self):
        for arrays, metadata in (arrays_of_every_kind(), METADATA), ({}, {}):
            with binding.encoded(arrays, metadata) as archive:
                binding.must("archive_save", archive, bytes(self.path))
            self.assert_package_reads(arrays, metadata)

    def test_gpurt_reads_what_the_package_writes(self):
        for arrays, metadata in (arrays_of_every_kind(), METADATA), ({}, {}):
            safetensors.numpy.save_file(arrays, self.path, metadata or None)
            self.assert_gpurt_reads(arrays, metadata)

    def test_tensors_that_gpurt_cannot_hold_spare_the_rest_and_survive_a_save(self):
        ours = arrays_of_every_kind()
        others = {kind: np.arange(3).astype(kind) for kind in ("i8", "u1", "i2", "c8")}
        others["rank 9"] = np.ones([1] * 9, np.float32)
        safetensors.numpy.save_file(ours | others, self.path, METADATA)
        self.assert_gpurt_reads(ours | dict.fromkeys(others), METADATA)
        with self.load() as archive:
            self.path.unlink()
            binding.must("archive_save", archive, bytes(self.path))
        self.assert_package_reads(ours | others, METADATA)


if __name__ == "__main__":
    unittest.main()
