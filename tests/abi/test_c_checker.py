"""Plants changes in a small library, and sees that scripts/abi_c.py judges each rightly."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from planting import PlantedChanges, run_checker

HERE = Path(__file__).resolve().parent

# What the checker must say, and the text to replace with other text.
BREAKS = [
    ("gpurt_use@GPURT_1.0 was", " gpurt_use;", ""),
    ("gpurt_use@GPURT_1.0 was", "gpurt_use; local: *; };", "local: *; }; GPURT_1.1 { gpurt_use; };"),
    ("gpurt_use@GPURT_1.0 was", "size_t count", "uint32_t count"),
    ("gpurt_make@GPURT_1.0 was", "gpurt_status gpurt_make", "int64_t gpurt_make"),
    ("declaration gpurt_move was", "int to, int from", "int from, int to"),
    ("declaration gpurt_twice was", "(int value)", "(short value)"),
    ("declaration gpurt_twice was", "int gpurt_twice", "long gpurt_twice"),
    ("declaration gpurt_twice was", "gpurt_twice", "gpurt_double"),
    ("GPURT_1.0 is closed", "gpurt_use;", "gpurt_use; gpurt_new;"),
    ("gpurt_desc.first was `at 16", "first, second", "second, first"),
    ("gpurt_desc.third was", "uint32_t third", "float third"),
    ("gpurt_desc.uuid was", "uint8_t uuid[16];", ""),
    ("gpurt_desc.uuid was", "uuid[16]", "uuid[24]"),
    ("gpurt_desc.uuid was", "uint8_t uuid[16];", "int8_t uuid[16]; size_t more;"),
    ("gpurt_desc.reserved was", "uint32_t reserved;\n    uint8_t", "_Alignas(8) uint8_t"),
    ("gpurt_desc.run was", "(gpurt_call *call)", "(gpurt_call *call, int more)"),
    ("gpurt_call.left was", "left, right", "right, left"),
    ("struct gpurt_fixed was `16", "} as;", "} as; size_t more;"),
    ("struct gpurt_fixed was `16", "double f64;", "double f64, pair[2];"),
    ("gpurt_fixed.more is new", "uint16_t kind;", "uint16_t kind, more;"),
    ("gpurt_fixed.as.i32 was", "int32_t i32", "float i32"),
    ("GPURT_BAD was `1`", "GPURT_BAD = 1", "GPURT_BAD = 2"),
    ("enum gpurt_status was `4", "GPURT_BAD = 1", "GPURT_BAD = 1, GPURT_BIG = 1L << 40"),
    ("GPURT_KIND was `5`", "GPURT_KIND = 5", "GPURT_KIND = 6"),
    ("GPURT_FLAG was `1`", "GPURT_FLAG = 1", "GPURT_FLAG = 2"),
    ("GPURT_FOREVER was", "UINT32_MAX", "INT32_MAX"),
]  # fmt: skip

# What the new record must hold, and the text to replace.
EXTENSIONS = [
    ("gpurt_new@GPURT_1.1", "local: *; };", "local: *; }; GPURT_1.1 { gpurt_new; } GPURT_1.0;"),
    ("gpurt_none: static inline void (void)", "static inline", "static inline void gpurt_none(void) {} static inline"),
    ("GPURT_WORSE: 2", "GPURT_BAD = 1", "GPURT_BAD = 1, GPURT_WORSE = 2"),
    ("gpurt_desc.more: at 48", "uuid[16];", "uuid[16]; size_t more;"),
    ("gpurt_call.more: at 16", "left, right;", "left, right; size_t more;"),
    ("gpurt_desc.fourth: at 28", "uint32_t reserved", "int32_t fourth"),
    ("gpurt_fixed.as.two.y: at 12", "double f64;", "double f64; struct { float x, y; } two;"),
]  # fmt: skip


def judge(record, old="", new="", flags=(), options=("--record",)):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        texts = {path.name: path.read_text() for path in HERE.glob("sample.*")}
        assert any(old in text for text in texts.values()), old
        for file, text in texts.items():
            (folder / file).write_text(text.replace(old, new))
        build = "cc -g -shared -fPIC sample.c -o lib.so -Wl,--version-script=sample.map,-h,lib.so.1"
        subprocess.run([*build.split(), *flags], cwd=folder, check=True)
        return run_checker("abi_c.py", [*options, "lib.so", "sample.h"], folder, record)


class Checker(PlantedChanges, unittest.TestCase):
    judge, breaks, extensions = staticmethod(judge), BREAKS, EXTENSIONS

    def test_private_types_are_not_in_the_record(self):
        changed = judge(self.record, "int secret;", "char more; long secret;")
        self.assertEqual(changed, (0, "", self.record))

    def test_a_plain_check_judges_alike_and_writes_nothing(self):
        for case, expected in (BREAKS[0], 1), (EXTENSIONS[0], 0):
            status, _, record = judge(self.record, *case[1:], options=())
            self.assertEqual((status, record), (expected, self.record))

    def test_a_new_soname_is_a_break(self):
        self.assertIn("soname was", judge(self.record, flags=["-Wl,-h,lib.so.2"])[1])

    def test_what_cannot_be_read_fails(self):
        for flag, text in (
            ("-g0", "no debug information"),
            ("-g1", "no debug information"),
            ("-fshort-enums", "disagrees with sample.h"),
        ):
            status, output, record = judge(None, flags=[flag])
            self.assertEqual((status, record), (2, None))
            self.assertIn(text, output)
        for record in None, "", self.record.replace("library soname: lib.so.1\n", ""):
            self.assertEqual(judge(record, options=())[0], 2)
