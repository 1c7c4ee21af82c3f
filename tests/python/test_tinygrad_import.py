"""What `import gpurt.tinygrad` does, each time in a new process."""

import subprocess
import sys


def run(program):
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False
    )


def test_another_tinygrad_is_refused_by_name(tmp_path):
    record = tmp_path / "tinygrad-0.9.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: tinygrad\nVersion: 0.9.0\n")
    errors = run(
        f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import gpurt.tinygrad"
    ).stderr
    assert (
        "ImportError: gpurt.tinygrad needs tinygrad 0.14.0, but 0.9.0 is installed"
        in errors
    )


def test_a_missing_tinygrad_says_how_to_get_it():
    errors = run(
        "import gpurt, importlib.metadata, pathlib, sys\n"
        "sys.path = [p for p in sys.path if not any(pathlib.Path(p).glob('tinygrad-*'))]\n"
        "import gpurt.tinygrad"
    ).stderr
    assert "but none is installed: pip install tinygrad==0.14.0" in errors


def test_worker_processes_can_render_and_the_exit_is_quiet():
    done = run(
        "import gpurt.tinygrad\n"
        "from tinygrad import Context, Tensor\n"
        "with Context(DEV='GPURT', PARALLEL=1):\n"
        "    x = ((Tensor([1, 2]) * 2).contiguous() + 1).realize()\n"
        "print(x.tolist())"
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "[3, 5]\n", "")
