"""Bytes and NumPy arrays, in and out."""

import array
import contextvars
import copy
import ctypes

import gpurt
import ml_dtypes
import numpy as np
import pytest
from support import floats, kernel, values

TABLE = np.arange(24, dtype=np.float32).reshape(4, 6)
ARRAYS = {
    "contiguous": TABLE,
    "transposed": TABLE.T,
    "strided": TABLE[::2, ::-3],
    "broadcast and read-only": np.broadcast_to(TABLE[0], (3, 6)),
    "empty": TABLE[:, :0],
    "no dimensions": np.array(2.5),
    "byte-swapped": TABLE.astype(">i4"),
    "bool": TABLE > 7,
    "complex": TABLE * 1j,
    "dates": np.array(["2001-02-03"], "datetime64[D]"),
    "text": np.array(["Object", "é"]),
    "bfloat16": TABLE.astype(ml_dtypes.bfloat16),
    "structured": np.array([(1, 2.5), (3, 4.5)], [("O", ">i2"), ("x", "<f8")]),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_comes_back_with_its_values_shape_and_type(client, name):
    given = ARRAYS[name]
    back = gpurt.array(given).numpy()
    assert back.dtype == given.dtype.newbyteorder("=")
    assert back.shape == given.shape
    assert back.tolist() == given.tolist()


def test_a_kernel_sees_c_order_and_its_own_byte_order(client):
    x = gpurt.array(TABLE.astype(">f4").T)
    kernel("scale").launch(x, 2, 4, threads=4)
    assert values(x)[0] == [0, 12, 24, 36]


@pytest.mark.parametrize("data", [np.array([{}]), np.zeros(1, [("a", "i4"), ("b", "O")])])
def test_objects_are_refused_both_ways(host, data):
    with pytest.raises(TypeError, match="Python objects"):
        gpurt.array(data)
    for view in data, memoryview(data):
        with pytest.raises(TypeError, match="Python objects"):
            gpurt.Buffer(16).write(view)
        with pytest.raises(TypeError, match="Python objects"):
            gpurt.array([1, 1]).read_into(view)


def test_a_mask_is_not_dropped(host):
    with pytest.raises(TypeError, match="mask"):
        gpurt.array(np.ma.array([1, 2], mask=[0, 1]))


@pytest.mark.parametrize(
    "data",
    [
        b"\1\2\3\4",
        array.array("B", [1, 2, 3, 4]),
        memoryview(b"\1.\2.\3.\4.")[::2],
        (ctypes.c_uint8 * 4)(1, 2, 3, 4),
        np.uint32(0x04030201),
        np.array([[1, 3], [2, 4]], np.uint8).T,
    ],
    ids=lambda data: type(data).__name__,
)
def test_a_buffer_takes_the_bytes_of_anything(client, data):
    buffer = gpurt.Buffer(6)
    buffer.fill(b"\xff")
    buffer.slice(1).write(data)
    assert buffer.read() == b"\xff\1\2\3\4\xff"


def test_a_read_needs_memory_that_it_can_fill(host):
    x = floats(1, 2, 3, 4)
    for target in bytes(16), np.broadcast_to(np.float32(0), 4), np.float32(0):
        with pytest.raises(BufferError, match="read-only"):
            x.read_into(target)
    with pytest.raises(BufferError, match="contiguous"):
        x.read_into(np.zeros(8, np.float32)[::2])
    with pytest.raises(gpurt.InvalidArgumentError, match="20 bytes"):
        x.read_into(bytearray(20))
    start = np.zeros(2, np.float32)
    x.read_into(start)
    assert start.tolist() == [1, 2]


def test_an_array_is_assigned_values_not_bytes(client):
    x = gpurt.empty(2, np.float32)
    x.write([1, 2])
    x[1].fill(7)
    assert values(x) == [1, 7]
    small = gpurt.empty(2, np.uint8)
    small.write([0, 255])
    assert values(small) == [0, 255]


@pytest.mark.parametrize(
    ("data", "error"),
    [
        ([1, 2, 3], ValueError),
        ([0.5, 1], TypeError),
        ([1, 256], OverflowError),
        (np.array([1, 256], np.uint16), OverflowError),
        (np.array([-1, 1]), OverflowError),
        (np.ma.array([1, 2], np.uint8, mask=[0, 1]), TypeError),
        ("ab", TypeError),
    ],
)
def test_a_write_that_raises_leaves_no_stale_values(host, data, error):
    x = gpurt.array([1, 2], np.uint8)
    with pytest.raises(error):
        x.write(data)
    assert x.explain().untouched


def test_a_copy_between_arrays_does_not_misread_the_bytes(host):
    x = floats(0, 0)
    for source in gpurt.array([1, 2], np.int32), floats([1, 2]):
        with pytest.raises(ValueError, match="cannot copy"):
            x.copy_from(source)
        assert x.explain().untouched
        x.copy_from(source.slice(0))
        assert x.read() == source.read()


def test_an_arrays_truth_is_that_of_its_value(host):
    flag = gpurt.array([0])
    assert not flag
    assert gpurt.array(1)
    flag.taint("unknown")
    with pytest.raises(gpurt.TaintedError):
        bool(flag)


def test_rows_and_views_share_their_bytes(client):
    x = gpurt.array(TABLE)
    x[1:3][-1][2:4].fill(-1)
    x[3].copy_from(x[0])
    wanted = TABLE.copy()
    wanted[2, 2:4], wanted[3] = -1, wanted[0]
    assert np.array_equal(x, wanted)
    assert gpurt.Array(x, np.int16).shape == (48,)
    assert x[3:1].shape == (0, 6)
    assert [values(row) for row in x] == wanted.tolist()


def test_what_lies_outside_is_refused(host):
    x = gpurt.array(TABLE)
    for step in (lambda: x[4], lambda: x[::2], lambda: x.slice(90, 7), lambda: x.slice(-1)):
        with pytest.raises(IndexError):
            step()
    with pytest.raises(ValueError, match="100 bytes, but the buffer has 96"):
        gpurt.Array(x, np.float32, (5, 5))
    with pytest.raises(ValueError, match="negative"):
        gpurt.empty((-1, -1), np.float32)
    with pytest.raises(OverflowError):
        gpurt.Buffer(-1)
    with pytest.raises(TypeError, match="cannot be pickled or copied"):
        copy.copy(x)


def test_a_copy_crosses_devices_and_a_launch_follows_its_buffers(client):
    there = gpurt.empty(2, np.float32, stream=gpurt.Stream.default(client, 1))
    there.copy_from(floats(1, 2))
    scale = kernel("scale")
    # In a context with no current stream.
    contextvars.Context().run(scale.launch, there, 3, 2, threads=2)
    assert (there.device, values(there)) == (1, [3, 6])


def test_a_map_lends_the_bytes_and_an_exception_taints_them(client):
    x = floats(1, 2, pinned=True)
    with x.map(gpurt.Access.INOUT) as view:
        view.cast("f")[0] = 5
    with x.map() as view:
        assert (view.readonly, view.cast("f").tolist()) == (True, [5, 2])
    with pytest.raises(KeyError), x.map(gpurt.Access.OUT):
        raise KeyError("batch")
    assert x.explain().reason == "KeyError: 'batch'"
    with pytest.raises(gpurt.TaintedError), x.map():
        pass
