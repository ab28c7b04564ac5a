#!/usr/bin/env python3
"""Reads the main loops of the examples from their assembly for gfx942. Takes the path of the command.

They must have no spill and no bank conflict, and may wait for a load only after all their matrix instructions.
"""

import functools
import re
import subprocess
import sys
import unittest
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

EXAMPLES = Path(__file__).parents[3] / "docs/examples"
LANES, BANKS = 64, 32
Values = list[int] | None  # one for each lane of the first wave, if they are known

ARITHMETIC: dict[str, Callable[..., int]] = {
    "mov_b32": lambda a: a,
    "movk_i32": lambda a: a,
    "add_u32": lambda a, b: a + b,
    "add3_u32": lambda a, b, c: a + b + c,
    "sub_u32": lambda a, b: a - b,
    "and_b32": lambda a, b: a & b,
    "or_b32": lambda a, b: a | b,
    "or3_b32": lambda a, b, c: a | b | c,
    "xor_b32": lambda a, b: a ^ b,
    "and_or_b32": lambda a, b, c: a & b | c,
    "xad_u32": lambda a, b, c: (a ^ b) + c,
    "lshlrev_b32": lambda a, b: b << a,
    "lshrrev_b32": lambda a, b: b >> a,
    "lshl_or_b32": lambda a, b, c: a << b | c,
    "lshl_add_u32": lambda a, b, c: (a << b) + c,
    "add_lshl_u32": lambda a, b, c: (a + b) << c,
    "bfe_u32": lambda a, b, c: a >> b & ((1 << c) - 1),
    "mul_u32_u24": lambda a, b: a * b,
    "mul_lo_u32": lambda a, b: a * b,
    "mad_u32_u24": lambda a, b, c: a * b + c,
}


class Instruction(NamedTuple):
    name: str
    operands: list[str]
    text: str


class Kernel:
    def __init__(self, assembly: str) -> None:
        self.assembly = assembly
        self.code: list[Instruction] = []
        self.labels: dict[str, int] = {}
        for line in assembly[: assembly.index(".Lfunc_end")].splitlines():
            if label := re.match(r"(\.LBB\w+):", line):
                self.labels[label[1]] = len(self.code)
            elif re.match(r"\t[a-z]", line):
                name, *operands = re.split(r"[\s,]+", line.partition(";")[0].strip())
                self.code.append(Instruction(name, operands, line.strip()))
        first_product = next(at for at, each in enumerate(self.code) if each.name.startswith("v_mfma"))
        after = self.reachable(first_product)
        before = self.reachable(first_product, self.predecessors)
        self.loop = after & before

    def successors(self, at: int) -> list[int]:
        name, operands, _ = self.code[at]
        jumps = [self.labels[operands[0]]] if name.startswith(("s_branch", "s_cbranch")) else []
        return jumps if name in ("s_branch", "s_endpgm") else [*jumps, at + 1]

    def predecessors(self, at: int) -> list[int]:
        candidates = range(len(self.code)) if at in self.labels.values() else [at - 1] * (at > 0)
        return [other for other in candidates if at in self.successors(other)]

    def reachable(self, start: int, step: Callable[[int], list[int]] | None = None) -> set[int]:
        found, waiting = set[int](), [start]
        while waiting:
            fresh = set((step or self.successors)(waiting.pop())) - found
            found |= fresh
            waiting += fresh
        return found

    def in_loop(self, prefix: str) -> list[int]:
        return [at for at in sorted(self.loop) if self.code[at].name.startswith(prefix)]

    def spills(self) -> int:
        return sum(map(int, re.findall(r"\.(?:[sv]gpr_spill_count|private_segment_fixed_size): (\d+)", self.assembly)))

    def early_waits(self) -> set[str]:
        """The waits that some path from a load reaches before it has passed all the loop's matrix instructions."""
        products = len(self.in_loop("v_mfma"))
        early, seen, waiting = set(), set(), [(at, 0) for at in self.in_loop("global_load")]
        while waiting:
            at, passed = state = waiting.pop()
            if state in seen or passed == products or at not in self.loop:
                continue
            seen.add(state)
            if "vmcnt" in self.code[at].text:
                early.add(self.code[at].text)
            waiting += [(after, passed + self.code[at].name.startswith("v_mfma")) for after in self.successors(at)]
        return early

    def addresses(self) -> Iterator[tuple[Instruction, Values]]:
        """Of each access to shared memory in the loop, on the first path that gets there."""
        seen = set()
        waiting: list[tuple[int, dict[str, Values]]] = [(0, {"v0": list(range(LANES))})]
        while waiting:
            at, registers = waiting.pop()
            if at in seen:
                continue
            seen.add(at)
            name, operands, _ = instruction = self.code[at]
            if at in self.loop and name.startswith(("ds_read", "ds_write")):
                yield instruction, registers.get(operands[1 if name.startswith("ds_read") else 0])
            execute(instruction, registers)
            waiting += [(after, dict(registers)) for after in self.successors(at)]

    def worst_conflict(self) -> int:
        """How many passes the worst access takes, where 1 is no conflict."""
        return max(passes(*access) for access in self.addresses())


def execute(instruction: Instruction, registers: dict[str, Values]) -> None:
    """Follows integer arithmetic, and forgets what any other instruction writes."""
    name, operands, _ = instruction
    target = re.fullmatch(r"([sv])\[?(\d+)(?::(\d+)])?", operands[0]) if operands else None
    if not target or name.startswith(("ds_write", "global_store", "s_cmp")):
        return
    sources = [
        [int(each, 0)] * LANES if re.fullmatch(r"-?(0x\w+|\d+)", each) else registers.get(each) for each in operands[1:]
    ]
    for number in range(int(target[2]), int(target[3] or target[2]) + 1):
        registers[f"{target[1]}{number}"] = None
    function = ARITHMETIC.get(name[2:].removesuffix("_e32").removesuffix("_e64"))
    if function and all(sources):
        registers[operands[0]] = [function(*values) % 2**32 for values in zip(*filter(None, sources), strict=True)]


def lanes_served_together(is_read: bool, size: int) -> list[list[int]]:
    """Neighbours, but for reads of 16 bytes the groups that AMD's Composable Kernel documents."""
    if is_read and size == 16:
        quads = [(half + a, half + b) for half in (0, 32) for a, b in ((0, 20), (4, 16), (8, 28), (12, 24))]
        return [[*range(a, a + 4), *range(b, b + 4)] for a, b in quads]
    count = BANKS * 4 // max(size, 4)
    return [list(range(first, first + count)) for first in range(0, LANES, count)]


def passes(instruction: Instruction, addresses: Values) -> int:
    """An offset moves all lanes alike, and the two halves of a `read2` or `write2` are served apart."""
    assert addresses, f"the address of '{instruction.text}' was not followed"
    size = int(re.findall(r"_[bui](\d+)", instruction.name)[0]) // 8
    worst = 0
    for lanes in lanes_served_together("read" in instruction.name, size):
        words = defaultdict(set)
        for word in (address // 4 for lane in lanes for address in range(addresses[lane], addresses[lane] + size)):
            words[word % BANKS].add(word)
        worst = max(worst, *map(len, words.values()))
    return worst


@functools.cache
def compiled(file: str, values: str, *options: str) -> Kernel:
    words = [sys.argv[1], "compile", str(EXAMPLES / file), "--target=rocm:gfx942", "--emit=asm", *options]
    return Kernel(subprocess.check_output(words + [f"-D{value}" for value in values.split()], text=True))


PRODUCT = "M=4096 N=4096 K=4096 "
FLOAT8 = PRODUCT + "dtype=float8_e4m3fnuz out_dtype=float16 threads=256 "


class MainLoops(unittest.TestCase):
    def check(self, file: str, values: str, product: str) -> None:
        kernel = compiled(file, values)
        self.assertEqual({kernel.code[at].name for at in kernel.in_loop("v_mfma")}, {product})
        self.assertTrue(kernel.in_loop("global_load"))
        self.assertEqual(kernel.spills(), 0)
        self.assertEqual(kernel.in_loop("v_accvgpr"), [])
        self.assertEqual(kernel.early_waits(), set())
        self.assertEqual(kernel.worst_conflict(), 1)

    def test_float16_gemm(self) -> None:
        self.check("matmul.py", PRODUCT, "v_mfma_f32_32x32x8_f16")
        for values in ("threads=256", "threads=256 block_K=64", "threads=256 transpose_B=True"):
            with self.subTest(values):
                self.check("matmul.py", PRODUCT + values, "v_mfma_f32_16x16x16_f16")

    def test_float8_gemm(self) -> None:
        for values in ("block_K=128 transpose_B=True", "block_K=64"):
            with self.subTest(values):
                self.check("matmul.py", FLOAT8 + values, "v_mfma_f32_16x16x32_fp8_fp8")

    def test_attention(self) -> None:
        for values in ("dim=64", "dim=128 block_N=64 causal=True"):
            with self.subTest(values):
                self.check("attention.py", "batch=1 heads=16 length=4096 " + values, "v_mfma_f32_32x32x8_f16")

    def test_each_fault_shows_without_the_pass_that_prevents_it(self) -> None:
        values = FLOAT8 + "block_K=128 transpose_B=True"
        self.assertGreater(compiled("matmul.py", values, "--skip-pass=SwizzleSharedTiles").worst_conflict(), 1)
        self.assertTrue(compiled("matmul.py", values, "--skip-pass=PrefetchToRegisters").early_waits())
        self.assertGreater(
            compiled("matmul.py", PRODUCT + "block_M=256 block_N=256 block_K=16 threads=128").spills(), 0
        )


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
