"""Other threads run while one waits, and Ctrl-C ends a wait."""

import contextlib
import contextvars
import os
import signal
import sys
import threading
import time
from types import SimpleNamespace

import gpurt
import numpy as np
import pytest
from gpurt._owner import Owner
from support import Gate, floats, kernel, run_script, values


@contextlib.contextmanager
def inside(native_name, call):
    """Runs the block while another thread's `call` is within that function of the extension.

    Threads switch only where one gives up the GIL, so the block cannot start unless it does.
    """
    where, results = [], []

    def watch(_, event, function):
        if event.startswith("c_") and function.__name__ == native_name:
            where.append(event)

    def work():
        sys.setprofile(watch)
        results.append(call())

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=contextvars.copy_context().run, args=[work])
    try:
        thread.start()
        while where[-1:] != ["c_call"]:
            assert thread.is_alive()
            time.sleep(0.001)
        yield results
    finally:
        sys.setswitchinterval(interval)
    thread.join()
    assert len(results) == 1


@contextlib.contextmanager
def held_up(devices="host"):
    """A client whose default stream is held up by work that writes `x` and reads `read`."""
    client = gpurt.Client(devices)
    stream = gpurt.Stream.default(client)
    with stream.use():
        s = SimpleNamespace(client=client, stream=stream, event=gpurt.Event(timing=True))
        s.x, s.read, s.other = floats(1), floats(2, pinned=True), floats(3)
        client.sync()
        with Gate(s.x, gpurt.In(s.read)) as s.gate:
            s.event.record()
            yield s
    client.close()


def map_to_write(buffer):
    with buffer.map(gpurt.Access.OUT):
        pass


WAITS = {
    "client_sync": lambda s: s.client.sync(),
    "stream_sync": lambda s: s.stream.sync(),
    "event_sync": lambda s: s.event.sync(),
    "event_elapsed_ms": lambda s: s.event.elapsed_ms(s.event),
    "buffer_wait": lambda s: s.x.wait(),
    "buffer_read": lambda s: s.other.numpy(),
}
OTHER_WAITS = {
    "map": lambda s: map_to_write(s.read),
    # An export waits for readers too, since its consumer may write.
    "launch_external": lambda s: np.from_dlpack(s.read),
}


@pytest.mark.parametrize("name", [*WAITS, *OTHER_WAITS])
def test_a_wait_lets_other_threads_run(name):
    with held_up() as s, inside(name, lambda: (WAITS | OTHER_WAITS)[name](s)):
        s.gate.open()


def test_closing_waits_for_work_on_memory_that_stays_exported():
    with held_up() as s:
        s.gate.open()
        tensor = np.from_dlpack(s.x)
        with Gate() as gate:
            s.x.fill(7)
            with inside("client_sync", s.client.close):
                gate.open()
        assert tensor.tolist() == [7]


def test_destroying_a_client_lets_other_threads_run():
    given = np.zeros(1, np.int32)
    client = gpurt.Client("host")
    flag = gpurt.from_dlpack(given, stream=gpurt.Stream(client))
    kernel("wait_until_open", client).launch(flag, threads=1)
    with inside("close", lambda: Owner.close(client)):
        given[0] = 1


def test_a_compile_lets_other_threads_run(tmp_path):
    """The host device's C compiler does not start until another thread has answered it."""
    compiler, pipe = tmp_path / "cc", tmp_path / "pipe"
    os.mkfifo(pipe)
    compiler.write_text(f'#!/bin/sh\nread -r _ <{pipe}\nexec cc "$@"\n')
    compiler.chmod(0o700)
    script = f"""
        import gpurt, os, threading
        def answer():
            while True:
                os.close(os.open("{pipe}", os.O_WRONLY))
        threading.Thread(target=answer, daemon=True).start()
        gpurt.Kernel("__global__ void k() {{}}", "k").compile()
        print("compiled")
    """
    assert run_script(script, GPURT_CC=str(compiler), GPURT_CACHE_DIR="") == "compiled\n"


@pytest.mark.parametrize("name", [*WAITS, "close"])
def test_ctrl_c_ends_a_wait(name):
    with held_up() as s:
        timer = threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGINT])
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            WAITS.get(name, lambda s: s.client.close())(s)
        timer.join()
        s.gate.open()
        assert values(s.x) == [1]


@pytest.mark.parametrize("name", ["client_sync", "stream_sync", "buffer_wait", "buffer_read"])
def test_a_wait_ends_although_another_thread_keeps_its_stream_busy(name):
    """The stream is never idle: each gate opens only once the next is queued behind it."""

    def keep_busy():
        for _ in gates_left:
            if has_ended.wait(0.06):
                break
            gates.append(Gate(s.x))
            gates.pop(0).open()
        for gate in gates:
            gate.open()

    has_ended, gates_left = threading.Event(), iter(range(50))
    with held_up() as s:
        gates = [s.gate, Gate(s.x)]
        thread = threading.Thread(target=contextvars.copy_context().run, args=[keep_busy])
        thread.start()
        WAITS[name](s)
        has_ended.set()
        thread.join()
    assert next(gates_left, None) is not None


def test_ctrl_c_in_external_work_is_not_swallowed(host):
    x = floats(1)
    with pytest.raises(KeyboardInterrupt):
        gpurt.launch_external(lambda *_: signal.raise_signal(signal.SIGINT), x)
    assert x.explain() is not None


@pytest.mark.parametrize("victim", ["stream", "buffer", "client"])
def test_closing_under_a_waiting_thread_takes_nothing_from_it(victim):
    """The call has begun, so it ends as if nothing were closed. Later calls raise."""
    with held_up() as s:
        stream = gpurt.Stream()
        stream.wait(s.stream)
        s.x.fill(4, stream=stream)
        call = (lambda: map_to_write(s.read)) if victim == "buffer" else stream.sync
        with inside("map" if victim == "buffer" else "stream_sync", call):
            closing = {"stream": stream, "buffer": s.read, "client": s.client}[victim]
            Owner.close(closing)  # Less the wait for its work that a client begins with.
            s.gate.open()
        with pytest.raises(gpurt.Error, match=f"the {victim} is closed"):
            call()


def test_threads_share_a_client(client):
    def work(index):
        with gpurt.Stream(client).use():
            x = floats(0)
            for _ in range(100):
                add.launch(x, x, index, 1, threads=1)
            totals[index] = values(gpurt.from_dlpack(x))

    add, totals = kernel("add"), {}
    threads = [threading.Thread(target=work, args=[index]) for index in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {index: [100 * index] for index in range(4)}
