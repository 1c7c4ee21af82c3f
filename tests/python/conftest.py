"""A test that asks for `client` runs on two host devices, and on the driver double's two GPUs."""

import ctypes
import functools

import gpurt
import pytest
from support import kernel


@functools.cache
def load_double():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    return driver if hasattr(driver, "cuda_double_violation_count") else None


@pytest.fixture
def double():
    """The driver double. The test fails if it breaks one of the driver's rules."""
    driver = load_double()
    if driver is None:
        pytest.skip("the driver double is not on LD_LIBRARY_PATH")
    yield driver
    assert driver.cuda_double_violation_count() == 0


@functools.cache
def shared_client(devices):
    """With a kernel, which keeps the others of its file loaded from test to test."""
    client = gpurt.Client(devices)
    return client, kernel("scale", client)


def make_current(devices):
    client, _ = shared_client(devices)
    with gpurt.Stream.default(client).use():
        yield client
    client.sync()


@pytest.fixture
def host():
    yield from make_current("host,host")


@pytest.fixture
def cuda(double):
    yield from make_current("cuda")


@pytest.fixture(params=["host", "cuda"])
def client(request):
    return request.getfixturevalue(request.param)
