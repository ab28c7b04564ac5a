"""Tests of `tilec explain` and `tilec profile`, through the command. Usage: test_speed_debugger.py TILEC."""

import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from slow_kernels import ADD, ATTENTION, EXAMPLES, FAST, MATMUL, MISTAKES, TRANSPOSE

FOLDER = tempfile.TemporaryDirectory()
FILE = Path(FOLDER.name, "kernel.py")
BY_NAME = {mistake.name: mistake for mistake in MISTAKES}
SMALL_MATMUL = MATMUL.but(M=128, N=256, K=256)


def tilec(verb, text, *words, target="cuda:sm_90a", status=0, **settings):
    FILE.write_text(text)
    command = [sys.argv[1], verb, str(FILE), "--target", target, *words]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | settings)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def words_for(example, **more):
    return ["--kernel", example.kernel, *(f"-D{name}={value!r}" for name, value in (example.defines | more).items())]


def explained(example, **how):
    return json.loads(tilec("explain", example.text(), "--json", *words_for(example), **how))


@functools.cache
def with_mistake(name):
    mistake = BY_NAME[name]
    return json.loads(tilec("explain", mistake.text(), "--json", *words_for(mistake.example, **mistake.defines)))


def traffic(explanation, buffer, figure):
    return sum(each.get(figure, 0) for each in explanation["launches"][0]["traffic"] if each["buffer"] == buffer)


class Costs(unittest.TestCase):
    def test_each_mistake_comes_first_at_its_line(self):
        for mistake in MISTAKES:
            with self.subTest(mistake.name):
                first = with_mistake(mistake.name)["costs"][0]
                self.assertEqual(first["kind"], mistake.kind)
                self.assertIn(mistake.line, mistake.text().splitlines()[first["place"]["line"] - 1])

    def test_the_fast_examples_have_none(self):
        for example in FAST:
            with self.subTest(example):
                self.assertEqual(explained(example)["costs"], [])

    def test_the_examples_of_low_precision_do_not_spill(self):
        text = (EXAMPLES / "low_precision.py").read_text()
        wide = ["int4_matmul", "-Dblock_M=256", "-Dstages=3"]
        for kernel, *tiles in [["int4_matmul"], wide, ["int4_few_rows"], ["scaled_matmul"]]:
            words = ["--json", "--kernel", kernel, "-DM=4096", "-DN=4096", "-DK=4096", *tiles]
            self.assertEqual(json.loads(tilec("explain", text, *words))["launches"][0]["spill_store_bytes"], 0)

    def test_gemm_and_attention_do_not_spill_on_blackwell(self):
        attention = ["-Dbatch=4", "-Dheads=16", "-Dlength=4096", "-Ddim=128"]
        for name, words in [
            ("matmul.py", ["-DM=4096", "-DN=4096", "-DK=4096"]),
            ("attention.py", attention),
            ("attention.py", [*attention, "-Dcausal=True"]),
            ("attention.py", [*attention[:-1], "-Ddim=64"]),
            ("attention.py", [*attention[:-1], "-Ddim=64", "-Dcausal=True"]),
        ]:
            for target in ["cuda:sm_100a", "cuda:sm_120", "cuda:sm_120a"]:
                with self.subTest(words=words, target=target):
                    found = json.loads(tilec("explain", (EXAMPLES / name).read_text(), "--json", *words, target=target))
                    if not found["launches"][0]["assembled"]:
                        self.skipTest("there is no NVRTC")
                    self.assertEqual(found["launches"][0]["spill_store_bytes"], 0)

    def test_reasons_name_the_cause(self):
        for name, words in [
            ("a depth of 8", "128x256x8 is not a multiple of"),
            ("wgmma turned off", "TL_DISABLE_WGMMA is set"),
            ("rows of 4095", "'A' are 8190 bytes apart"),
            ("a break in the loop", "it has a break"),
            ("a start at an odd column", "not known to be aligned"),
        ]:
            self.assertIn(words, with_mistake(name)["costs"][0]["reason"])

    def test_spills_are_the_assemblers(self):
        launch = with_mistake("tiles of 256 x 256")["launches"][0]
        if not launch["assembled"]:
            self.skipTest("there is no NVRTC")
        self.assertEqual(launch["registers"], 255)
        self.assertGreater(launch["spill_store_bytes"], 4 * (256 * 256 // 256 - 255))


class Counts(unittest.TestCase):
    """Each figure is worked out by hand, for one block."""

    def test_bank_conflicts(self):
        # 128 x 128 halves are read one at a time. A warp takes two from each of 16 rows, 2048 bytes apart.
        one_axis = with_mistake("a tile with one axis")
        reads, writes = 128 * 128 // 32, 128 * 128 * 2 // 128
        self.assertEqual(traffic(one_axis, "tile", "passes"), 16 * reads + writes)
        self.assertEqual(traffic(one_axis, "tile", "least_passes"), reads + writes)
        # The swizzle spreads those rows over 8 groups of banks.
        self.assertEqual(traffic(explained(TRANSPOSE.but(block=128)), "tile", "passes"), 2 * reads + writes)
        self.assertEqual(traffic(explained(TRANSPOSE), "tile", "passes"), (reads + writes) // 4)
        self.assertEqual(traffic(with_mistake("a sum by one thread"), "row", "requests"), 8192 + 8192 * 4 // 512)

    def test_sectors(self):
        self.assertEqual(traffic(explained(ADD), "X", "sectors"), 2048 * 2 // 32)
        self.assertEqual(traffic(with_mistake("tiles of one column"), "X", "sectors"), 2048)
        self.assertEqual(traffic(with_mistake("a break in the loop"), "A", "sectors"), 128 * 4096 * 2 // 32)
        self.assertEqual(traffic(with_mistake("an atomic for each element"), "Energy", "sectors"), 8192 // 32)
        # A warp takes single bytes that are 16 apart. In one request of 16, they reach into a 17th sector.
        by_hand = 4096 // 32 * (16 + 1 / 16)
        self.assertAlmostEqual(
            traffic(with_mistake("a start at an odd column"), "X", "sectors") / by_hand, 1, delta=0.02
        )
        # A warp takes single halves that are 16 bytes apart, from 4 rows of 128 bytes. A row straddles 4 or 5 sectors.
        # The blocks are persistent, and 132 of them share 512 tiles.
        requests = 128 * 4096 // 32 * 512 / 132
        by_hand = requests * 4 * (4 + 1 / 2)
        self.assertAlmostEqual(traffic(with_mistake("rows of 4095"), "A", "sectors") / by_hand, 1, delta=0.1)

    def test_operations_and_bytes(self):
        for target in ("cuda:sm_90a", "cuda:sm_80", "rocm:gfx942", "cpu"):
            launch = explained(MATMUL.but(block_K=32, stages=2), target=target)["launches"][0]
            self.assertAlmostEqual(launch["gemm_operations"] / (2 * 4096**3), 1, delta=0.03, msg=target)
            self.assertEqual(launch["memory_bytes"], 0 if target == "cpu" else 3 * 2 * 4096**2, target)
        whole, causal = (explained(ATTENTION.but(causal=each))["launches"][0] for each in (False, True))
        self.assertAlmostEqual(causal["gemm_operations"] / whole["gemm_operations"], 33 / 64, delta=0.05)

    def test_run_time_sizes_are_given_or_said_to_be_made_up(self):
        text = ADD.text().replace('M, N = T.const("M, N")', 'M, N = T.dynamic("M"), 2048')
        self.assertIn("'M' is taken to be 4096", tilec("explain", text, "--kernel", "add"))
        given = json.loads(tilec("explain", text, "--kernel", "add", "--in", "M=7", "--json"))
        self.assertEqual((given["launches"][0]["blocks"], given["assumptions"]), (7, []))


class Profile(unittest.TestCase):
    def test_each_role_has_its_steps_in_order(self):
        timeline = Path(FOLDER.name, "timeline.json")
        text = tilec("profile", MATMUL.text(), "--engine", "sim", "-o", str(timeline), *words_for(SMALL_MATMUL))
        self.assertEqual(re.findall(r"threads (\d+-\d+)", text), ["0-127", "128-255", "256-383"])
        steps = [event for event in json.loads(timeline.read_text())["traceEvents"] if event["ph"] == "X"]
        issued = [[step["name"] for step in steps if step["tid"] == row and step["cat"] == "issue"] for row in (2, 3)]
        self.assertEqual(issued[0], ["line 24: issue wgmma_async"] * 4 + ["line 25: issue tma_store"])
        self.assertEqual(issued[1], ["line 19: issue tma_load", "line 23: issue tma_load"] * 4)

    def test_a_long_run_fills_the_log_and_stops(self):
        long = MATMUL.but(M=16, N=8, K=16 * 600, block_M=16, block_N=8, block_K=16, threads=32)
        text = tilec("profile", long.text(), "--engine", "sim", *words_for(long), target="cuda:sm_80")
        self.assertIn("until the log was full", text)

    def test_the_cpu_has_a_time(self):
        text = tilec("profile", MATMUL.text(), *words_for(SMALL_MATMUL), target="cpu")
        self.assertRegex(text, r"^[\d.e+]+ us .* TFLOP/s in gemms\n.* has no timeline")


class GeneratedCode(unittest.TestCase):
    def test_line_directives_name_the_users_lines(self):
        plain = tilec("compile", ADD.text(), *words_for(ADD))
        marked = tilec("compile", ADD.text(), *words_for(ADD), TILEC_LINE_INFO="1")
        self.assertRegex(marked, rf'#line 18 "{re.escape(str(FILE))}"\n *\*\(uint4\*\)&Sum\[')
        self.assertEqual(re.sub(r"#line .*\n", "", marked), plain)

    def test_bisect_blames_it_when_the_last_stage_is_right(self):
        edits = Path(FOLDER.name, "edits")
        words = [(EXAMPLES / "streaming.py").read_text(), *words_for(ADD, M=2, N=64, dtype="float32")]
        self.assertIn("the generated code agrees", tilec("bisect", *words, target="cpu", TILEC_EDIT_SOURCE=str(edits)))
        (source,) = edits.iterdir()
        source.write_text(source.read_text().replace("fadd", "fsub"))
        verdict = tilec("bisect", *words, target="cpu", status=3, TILEC_EDIT_SOURCE=str(edits))
        self.assertRegex(verdict, r"first bad pass: code generation\n.*kernel.py:18")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
