"""Tests of `python -m tilec`."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

MATMUL = Path(__file__).parents[2] / "docs" / "examples" / "matmul.py"
SIZES = ("-D", "M=64", "-D", "N=64", "-D", "K=64")
BEYOND_THE_LOADER = """\
import fractions
import tilelang.language as T
from steps import STEP

print("importing")

def fill(n, by=1):
    value = float(fractions.Fraction(STEP, by))

    @T.prim_func
    def main(A: T.Tensor((n,), "float32")):
        with T.Kernel(n, threads=1) as i:
            A[i] = value

    return main

if __name__ == "__main__":
    raise SystemExit(9)
"""


def run(*words: object, command: tuple[str, ...] = (sys.executable, "-m", "tilec")) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*command, *map(str, words)], capture_output=True, text=True, check=False)


class Command(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = Path(folder.name, "fill.py")
        self.file.write_text(BEYOND_THE_LOADER)
        self.file.with_name("steps.py").write_text("STEP = 3")

    def test_it_gives_the_commands_own_program(self) -> None:
        words = ("compile", MATMUL, *SIZES, "-D", "dtype=T.bfloat16", "--target", "cuda:sm_90a", "--emit", "json")
        ours, commands = run(*words), run(*words, command=(os.environ["TILEC_COMMAND"],))
        self.assertEqual((ours.returncode, ours.stdout), (0, commands.stdout))

    def test_python_runs_the_file(self) -> None:
        done = run("run", self.file, "-D", "n=4", "-D", "by=2", "--target", "cpu")
        self.assertRegex(done.stdout, r"^A: float32 \(4,\) min=1.5 max=1.5")
        rule = self.file.with_suffix(".d")
        run("compile", self.file, "-D", "n=4", "-o", self.file.with_suffix(".ll"), "--depfile", rule)
        self.assertIn("steps.py", rule.read_text())

    def test_the_tuners_workers_are_pythons_too(self) -> None:
        done = run("tune", self.file, "-D", "n=4", "-S", "by=1,2", "--target", "cpu")
        self.assertIn("best: by=1", done.stdout)
        self.assertIn("by=2: wrong", done.stderr)

    def test_failures(self) -> None:
        for words, status, message in [
            (("-D", "n=4", "-D", "by=0"), 1, r'(?s)fill.py", line 8.*ZeroDivisionError'),
            (("-D", "n=4", "-D", "m=1"), 1, "takes no value named 'm'"),
            (("--kernel", "drain"), 1, "(?s)no kernel named 'drain'.*fill"),
            (("--emit", "poetry"), 2, "--emit"),
        ]:
            done = run("compile", self.file, *words)
            self.assertEqual(done.returncode, status)
            self.assertRegex(done.stderr, message)


if __name__ == "__main__":
    unittest.main()
