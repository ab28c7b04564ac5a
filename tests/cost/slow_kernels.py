"""The fast examples, each with one mistake. The tests ask `tilec explain` for it, and tools/bench/mistakes times it."""

from dataclasses import dataclass, field
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "docs" / "examples"
Defines = dict[str, object]


@dataclass(frozen=True)
class Example:
    file: str
    kernel: str
    defines: Defines

    def text(self) -> str:
        return (EXAMPLES / self.file).read_text()

    def but(self, **defines: object) -> "Example":
        return Example(self.file, self.kernel, self.defines | defines)


@dataclass(frozen=True)
class Mistake:
    """Following the advice undoes `defines` and `edits`, and so gives `example`."""

    name: str
    kind: str
    line: str  # a part of the line that is to be named
    example: Example
    defines: Defines = field(default_factory=dict)
    edits: dict[str, str] = field(default_factory=dict)

    def text(self) -> str:
        text = self.example.text()
        for old, new in self.edits.items():
            assert old in text, old
            text = text.replace(old, new)
        return text


MATMUL = Example("matmul.py", "matmul", dict(M=4096, N=4096, K=4096, block_N=256, block_K=64, stages=4, threads=256))
ATTENTION = Example("attention.py", "attention", dict(batch=4, heads=16, length=4096, dim=128))
ADD, TRANSPOSE, SOFTMAX, RMS_NORM = (
    Example("streaming.py", kernel, dict(M=16384, N=8192)) for kernel in ("add", "transpose", "softmax", "rms_norm")
)
FAST = [MATMUL, ATTENTION, ATTENTION.but(causal=True), ADD, TRANSPOSE, SOFTMAX, RMS_NORM]

GEMM = "            T.gemm(a, b, acc, transpose_B=transpose_B)\n"
SUM = "        T.reduce_sum(squares, total, dim=1)\n"
WEIGHT = "    Weight: T.Tensor((N,), dtype)\n"
NORMED = "x[i, j] * T.rsqrt(total[i] / N + eps) * Weight[j]"
ADDING = """        for i, j in T.Parallel(block_M, block_N):
            row, col = by * block_M + i, bx * block_N + j
"""

MISTAKES = [
    Mistake("a depth of 8", "slow-gemm", "T.gemm", MATMUL.but(K=512), dict(block_K=8)),
    Mistake(
        "wgmma turned off",
        "slow-gemm",
        "T.gemm",
        MATMUL,
        edits={"@tilelang.jit\n": '@tilelang.jit(pass_configs={"tl.disable_wgmma": True})\n'},
    ),
    Mistake("rows of 4095", "unaligned-rows", "T.copy(A", MATMUL, dict(K=4095)),
    Mistake(
        "a break in the loop",
        "not-pipelined",
        "T.copy(",
        MATMUL,
        edits={GEMM: GEMM + "            if a[0, 0] > 1000:\n                break\n"},
    ),
    Mistake("tiles of 64 x 32", "small-tiles", "T.gemm", MATMUL, dict(block_M=64, block_N=32, threads=128)),
    Mistake("tiles of 256 x 256", "spills", "T.Kernel", MATMUL, dict(block_M=256, stages=3)),
    Mistake(
        "136 tiles for 132 multiprocessors",
        "ragged-wave",
        "T.Kernel",
        MATMUL.but(M=2176, N=2048, K=8192, block_M=192, block_N=192, threads=384),
        dict(block_M=128, block_N=256, threads=256),
    ),
    Mistake(
        "32 blocks",
        "few-blocks",
        "T.Kernel",
        MATMUL.but(M=1024, N=1024, K=16384, block_M=64, block_N=128, block_K=128, threads=128),
        dict(block_M=128, block_N=256, block_K=64, threads=256),
    ),
    Mistake(
        "a transposed fragment",
        "layout-conversion",
        "T.Parallel(block_M, block_N)",
        ATTENTION,
        edits={
            "            T.copy(scores, weights)\n": """            for i, j in T.Parallel(block_M, block_N):
                weights[i, j] = scores[i, j] + scores[j, i]
"""
        },
    ),
    Mistake(
        "a fragment indexed by data",
        "fragment-in-shared",
        "scores",
        ATTENTION,
        edits={
            "            T.copy(peak, decay)\n": """            if T.get_thread_binding() == 0:
                scores[0, n] = 0
            T.copy(peak, decay)
"""
        },
    ),
    Mistake(
        "a tile with one axis",
        "bank-conflicts",
        "Y[bx",
        TRANSPOSE.but(block=128),
        edits={
            "T.alloc_shared((block, block), dtype)": "T.alloc_shared((block * block,), dtype)",
            "T.copy(X[by * block, bx * block], tile)": """for i, j in T.Parallel(block, block):
            tile[i * block + j] = X[by * block + i, bx * block + j]""",
            "tile[i, j]": "tile[i * block + j]",
        },
    ),
    Mistake("tiles of one column", "uncoalesced", "Sum[", ADD, dict(block_M=2048, block_N=1)),
    Mistake(
        "a start at an odd column",
        "narrow-access",
        "Sum[",
        ADD.but(dtype="int8", block_N=4096),
        edits={"bx * block_N + j": "bx * block_N + j + 1"},
    ),
    Mistake(
        "shared memory for one block",
        "low-occupancy",
        "T.Kernel",
        ADD,
        edits={
            ADDING: "        kept = T.alloc_shared((32, block_N), dtype)\n" + ADDING,
            "Sum[row, col] = X[row, col] + Y[row, col]": """kept[by % 32, j] = X[row, col] + Y[row, col]
        T.copy(kept[by % 32, :], Sum[by, bx * block_N : (bx + 1) * block_N])""",
        },
    ),
    Mistake(
        "a sum by one thread",
        "idle-threads",
        "alone[0] +=",
        RMS_NORM,
        edits={
            SUM: """        row, alone = T.alloc_shared((1, N), "float32"), T.alloc_shared((1,), "float32")
        T.copy(squares, row)
        if T.get_thread_binding() == 0:
            alone[0] = 0
            for j in T.serial(N):
                alone[0] += row[0, j]
        T.copy(alone, total)
"""
        },
    ),
    Mistake(
        "an atomic for each element",
        "atomics",
        "T.atomic_add",
        RMS_NORM.but(M=1024),
        edits={
            WEIGHT: WEIGHT + '    Energy = T.alloc_global((1,), "float32")\n',
            SUM: "            T.atomic_add(Energy[0], squares[i, j])\n" + SUM,
        },
    ),
    Mistake(
        "an exact power",
        "exact-arithmetic",
        "T.pow",
        RMS_NORM,
        edits={
            "@tilelang.jit(pass_configs=FAST_MATH)": "@tilelang.jit",
            NORMED: "T.pow(T.abs(x[i, j]), total[i] / N) * Weight[j]",
        },
    ),
    Mistake(
        "a power in float64",
        "float64",
        "T.pow",
        SOFTMAX,
        edits={"T.exp(x[i, j] - peak[i])": 'T.pow(T.float64(2.718281828), T.cast(x[i, j] - peak[i], "float64"))'},
    ),
]
