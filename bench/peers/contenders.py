"""The runtimes that are compared, and how to run one as a process that speaks peer.h's protocol."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

CACHE_VARIABLES = ("GPURT_CACHE_DIR", "POCL_CACHE_DIR", "STARPU_HOME", "WARP_CACHE_PATH")
PACKAGES = Path(__file__).resolve().parents[2] / "build/python-packages"
CORES = sorted(os.sched_getaffinity(0))


@dataclass
class Contender:
    """One runtime with one setting."""

    name: str
    peer: str  # What --peers selects it by.
    groups: set[str]  # What rows ask for it by.
    command: list[Path]
    environment: dict[str, str] = field(default_factory=dict)
    cores: int = len(CORES)
    needs: Path | None = None

    def is_installed(self) -> bool:
        return all(path.exists() for path in [*self.command, self.needs] if path)


def pocl_contenders(programs: Path, installs: Path) -> Iterator[Contender]:
    for peer, prefix in ("pocl", Path("/")), ("pocl-conda", installs / "conda"):
        icd = prefix / "etc/OpenCL/vendors/pocl.icd"
        for method in "default", "loops", "cbs":
            environment = {"OCL_ICD_VENDORS": str(icd)}
            if method != "default":
                environment["POCL_WORK_GROUP_METHOD"] = method
            yield Contender(
                f"{peer} {method}",
                peer,
                {"PoCL's best", f"PoCL's {method}"},
                [programs / "peer_opencl"],
                environment,
                needs=icd,
            )


def all_contenders(build: Path) -> list[Contender]:
    programs, installs = build / "bench/peers", build / "peers"
    gpurt, starpu = [programs / "peer_gpurt"], [programs / "peer_starpu"]
    on_the_cpu = {"STARPU_SILENT": "1", "STARPU_NOPENCL": "0", "STARPU_NCUDA": "0"}
    adam = [programs / "peer_adam"]

    def script(python: Path, name: str) -> list[Path]:
        return [python, Path(__file__).with_name(name), programs / "libpeer.so"]

    warp = script(installs / "venv/bin/python", "warp_peer.py")
    return [
        Contender("gpurt", "gpurt", {"gpurt"}, gpurt),
        Contender("gpurt, 1 core", "gpurt", {"one core"}, gpurt, cores=1),
        Contender("gpurt, 2 cores", "gpurt", {"two cores"}, gpurt, cores=2),
        *pocl_contenders(programs, installs),
        Contender("starpu default", "starpu", {"StarPU"}, starpu, on_the_cpu),
        # Its idle workers spin, and so slow the thread that submits.
        Contender(
            "starpu, 1 worker", "starpu", {"StarPU"}, starpu, on_the_cpu | {"STARPU_NCPU": "1"}
        ),
        Contender("warp recorded", "warp", {"Warp"}, warp),
        Contender("openmp", "openmp", {"OpenMP"}, [programs / "peer_openmp"]),
        Contender("gpurt, fused", "adam", {"fused"}, adam),
        Contender("gpurt, unfused", "adam", {"unfused"}, adam, {"ADAM_UNFUSED": "1"}),
        Contender(
            "numpy in place",
            "numpy",
            {"NumPy"},
            script(Path(sys.executable), "numpy_peer.py"),
            {"PYTHONPATH": str(PACKAGES)},
            needs=PACKAGES / "numpy",
        ),
    ]


class Failure(Exception):
    """A contender crashed, or computed the wrong result."""


class Worker:
    """A contender's process. It is stopped except when asked, so its threads cannot spin."""

    def __init__(self, process: "subprocess.Popen[bytes]", log: IO[str], started: float) -> None:
        self.process, self.log = process, log
        while self.read_line() != b"ready\n":
            pass
        self.seconds_to_first_result = time.perf_counter() - started
        self.stop()

    def failure(self) -> Failure:
        status = self.process.wait()
        self.log.seek(0)
        return Failure(f"ended with status {status}\n{self.log.read()}".rstrip())

    def read_line(self) -> bytes:
        line = self.process.stdout.readline() if self.process.stdout else b""
        if not line:
            raise self.failure()
        return line

    def stop(self) -> None:
        os.kill(self.process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def measure(self) -> float:
        self.process.send_signal(signal.SIGCONT)
        if self.process.stdin:
            with suppress(BrokenPipeError):  # The read reports it.
                self.process.stdin.write(b"\n")
        seconds = float(self.read_line())
        self.stop()
        return seconds

    def verify(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.communicate()
        if self.process.returncode != 0:
            raise self.failure()


@contextmanager
def start(contender: Contender, workload: str, caches: Path) -> Iterator[Worker]:
    cache = caches / contender.name.replace(",", "").replace(" ", "-")
    cache.mkdir(parents=True, exist_ok=True)
    environment = os.environ | dict.fromkeys(CACHE_VARIABLES, str(cache))
    environment["PYTHONDONTWRITEBYTECODE"] = "1"
    environment.pop("POCL_WORK_GROUP_METHOD", None)
    os.sched_setaffinity(0, CORES[: contender.cores])  # For the child to inherit.
    started = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            [*contender.command, workload],
            env=environment | contender.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
        ) as process,
    ):
        try:
            os.sched_setaffinity(0, CORES)
            yield Worker(process, log, started)
        finally:
            process.kill()
