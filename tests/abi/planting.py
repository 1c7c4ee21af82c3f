"""What the tests of both checkers share."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"


def run_checker(script, arguments, folder, record, env=None):
    """Gives the checker's status and output, and the record as it then is."""
    kept = Path(folder, "record")
    if record is not None:
        kept.write_text(record)
    command = [sys.executable, "-B", SCRIPTS / script, *arguments, kept]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    return done.returncode, done.stderr, kept.read_text() if kept.exists() else None


class PlantedChanges:
    """For a TestCase that has `judge(record, old, new)`, `breaks` and `extensions`."""

    @classmethod
    def setUpClass(cls):
        status, output, cls.record = cls.judge(None)
        assert status == 0, output

    def judge_each(self, cases):
        with ThreadPoolExecutor(4) as pool:
            return zip(cases, pool.map(lambda c: self.judge(self.record, *c[1:]), cases))

    def test_a_break_is_refused_and_not_recorded(self):
        for case, (status, output, record) in self.judge_each(self.breaks):
            with self.subTest(case):
                self.assertEqual((status, record), (1, self.record), output)
                self.assertIn(case[0], output)

    def test_an_extension_is_recorded(self):
        for case, (status, output, record) in self.judge_each(self.extensions):
            with self.subTest(case):
                self.assertEqual(status, 0, output)
                self.assertIn(case[0], record)
