"""The examples of low_precision.py and layers.py against NumPy, for tests/kernels/run.py. Most sizes are ragged."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Fields = dict[str, Any]
EXAMPLES = Path(__file__).resolve().parents[2] / "docs" / "examples"
GROUP = 128


def case(example: str, defines: Fields, inputs: Fields, expect: Fields, rtol: float, atol: float) -> Fields:
    file, kernel = example.split(".")
    return {
        "file": EXAMPLES / f"{file}.py",
        "kernel": kernel,
        "defines": defines,
        "inputs": inputs,
        "expect": expect,
        "rtol": rtol,
        "atol": atol,
    }


def interleaved(weights: Array) -> Array:
    by_word = (weights + 8).reshape(len(weights), -1, 4, 4, 2).transpose(0, 1, 3, 4, 2).reshape(len(weights), -1, 8)
    words: Array = (by_word << 4 * np.arange(8)).sum(2).astype(np.uint32).view(np.int32)
    return words


def four_bit_cases(rng: np.random.Generator) -> Iterator[Fields]:
    for kernel, m, n, k, tiles in [
        ("int4_matmul", 130, 136, 384, {}),
        ("int4_matmul", 3, 72, 256, {"block_M": 8, "block_N": 64, "threads": 128}),
        ("int4_few_rows", 13, 72, 640, {}),
        ("int4_gemv", 1, 24, 1152, {}),
    ]:
        weights = rng.integers(-8, 8, (n, k))
        packed = (weights[:, ::2] & 15 | (weights[:, 1::2] & 15) << 4).astype(np.uint8).view(np.int8)
        scales = (rng.integers(1, 32, (k // GROUP, n)) / 256).astype(np.float16)
        x = rng.standard_normal((m, k)).astype(np.float16)
        y = x.astype(np.float64) @ (weights * scales.T.repeat(GROUP, 1)).T
        sizes = {"N": n, "K": k}
        if kernel == "int4_matmul":
            inputs = {"X": x, "W": packed, "Scales": scales}
            yield case(f"low_precision.{kernel}", sizes | {"M": m} | tiles, inputs, {"Y": y}, 1e-3, 1e-3)
            continue
        yield case("low_precision.interleave", sizes, {"W": packed}, {"Words": interleaved(weights)}, 0, 0)
        inputs = {"X": x, "Words": interleaved(weights), "Scales": scales}
        if kernel == "int4_few_rows":
            yield case(f"low_precision.{kernel}", sizes | {"M": m}, inputs, {"Y": y}, 1e-3, 1e-3)
        else:
            # Halves of 1 or less make sums of 32 products that float16 holds exactly.
            halves = rng.integers(-2, 3, k) / 2
            y = halves @ (weights * scales.T.repeat(GROUP, 1)).T
            inputs["X"] = halves.astype(np.float16)
            yield case(f"low_precision.{kernel}", sizes, inputs, {"Y": y}, 1e-3, 1e-3)


def spread(scales: Array, rows: int, shape: tuple[int, ...]) -> Array:
    """Each scale for each element of its block."""
    return scales.repeat(rows, 0).repeat(GROUP, 1)[: shape[0], : shape[1]]


def float8_cases(rng: np.random.Generator) -> Iterator[Fields]:
    m, n, k = 70, 144, 320
    a, b = (rng.integers(-8, 9, (lines, k)).astype(np.float32) for lines in (m, n))
    a_scales, b_scales = (rng.uniform(0.5, 2, (lines, 3)).astype(np.float32) for lines in (m, 2))
    c = (a * spread(a_scales, 1, a.shape)).astype(np.float64) @ (b * spread(b_scales, GROUP, b.shape)).T
    inputs = {"A": a, "A_scales": a_scales, "B": b, "B_scales": b_scales}
    yield case("low_precision.scaled_matmul", {"M": m, "N": n, "K": k}, inputs, {"C": c}, 2**-8, 1e-2)

    x = (rng.standard_normal((n, k)) * rng.uniform(0.1, 10, (n, 1))).astype(np.float16)
    padded = np.pad(np.abs(x.astype(np.float64)), [(0, 2 * GROUP - n), (0, 3 * GROUP - k)])
    for kernel, rows, lines in [("cast_per_token", 1, n), ("cast_per_block", GROUP, 2)]:
        scales = padded.reshape(-1, rows, 3, GROUP).max((1, 3))[:lines] / 448
        expect = {"Y": x / spread(scales, rows, x.shape), "Scales": scales}
        # A float8 is within half a unit in the last place of the quotient.
        fields = case(f"low_precision.{kernel}", {"M": n, "K": k, "dtype": "float16"}, {"X": x}, expect, 2**-4, 1e-3)
        yield fields
        yield fields | {"expect": {"Scales": scales}, "rtol": 1e-6, "atol": 0}


def layer_cases(rng: np.random.Generator) -> Iterator[Fields]:
    x, angles = rng.standard_normal((3, 5, 96)).astype(np.float16), rng.uniform(0, 7, (3, 48))
    turned = (x[..., :48] + 1j * x[..., 48:].astype(np.float64)) * np.exp(1j * angles[:, None])
    inputs = {"X": x, "Cos": np.cos(angles).astype(np.float32), "Sin": np.sin(angles).astype(np.float32)}
    expect = {"Y": np.concatenate([turned.real, turned.imag], 2)}
    yield case("layers.rotary", {"tokens": 3, "heads": 5, "dim": 96}, inputs, expect, 1e-3, 1e-5)

    for experts, k in [(128, 8), (60, 3)]:
        logits = rng.integers(-20, 20, (7, experts)).astype(np.float32) / 4  # with ties
        best = np.argsort(-logits, axis=1, kind="stable")[:, :k]
        weights = np.exp(np.take_along_axis(logits, best, 1))
        expect = {"Weights": weights / weights.sum(1, keepdims=True), "Experts": best}
        yield case("layers.route", {"tokens": 7, "experts": experts, "k": k}, {"Logits": logits}, expect, 1e-5, 0)

    sizes = {"tokens": 3, "vocabulary": 5000}
    logits, labels = (4 * rng.standard_normal((3, 5000)) + 100).astype(np.float16), np.array([0, 2077, 4999], np.int32)
    exact = logits.astype(np.float64)
    log_sums, grads = np.log(np.exp(exact).sum(1)), rng.standard_normal(3).astype(np.float32)
    expect = {"Losses": log_sums - exact[range(3), labels], "LogSums": log_sums}
    inputs = {"Logits": logits, "Labels": labels}
    yield case("layers.cross_entropy", sizes, inputs, expect, 0, 1e-4)
    expect = {"Grads": (np.exp(exact - log_sums[:, None]) - np.eye(5000)[labels]) * grads[:, None]}
    inputs = inputs | {"LogSums": log_sums.astype(np.float32), "LossGrads": grads}
    yield case("layers.cross_entropy_backward", sizes, inputs, expect, 1e-3, 1e-7)


def cases(rng: np.random.Generator) -> Iterator[Fields]:
    yield from four_bit_cases(rng)
    yield from float8_cases(rng)
    yield from layer_cases(rng)
