"""Compiling kernels for the GPU benchmark, and timing them against a peer."""

import ctypes
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

Work = Callable[[], object]
Defines = dict[str, object]

EXAMPLES = Path(__file__).resolve().parents[2] / "docs" / "examples"
PAIRS = 7
LAUNCHES = 5
FLUSHED_BYTES = 256 * 2**20


def random(*shape: int, dtype: str = "float16") -> torch.Tensor:
    return torch.randn(shape, device="cuda").to(getattr(torch, dtype))


def tilings(names: str, *rows: tuple[int, ...]) -> list[Defines]:
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


def c_strings(words: Sequence[str]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * (len(words) + 1))(*[word.encode() for word in words], None)


class Compiler:
    def __init__(self, library: Path, target: str, skipped_passes: Sequence[str], uses_tma: bool) -> None:
        self.bridge = ctypes.CDLL(str(library))
        self.bridge.tilec_bench_compile.restype = ctypes.c_void_p
        self.bridge.tilec_bench_launch.restype = ctypes.c_bool
        self.target, self.skipped_passes, self.uses_tma = target, skipped_passes, uses_tma

    def bind(self, path: Path, kernel: str, defines: Defines, tensors: Sequence[torch.Tensor]) -> Work:
        """Compiles a kernel, and gives a function that launches it on `tensors`."""
        words = c_strings([word for name, value in defines.items() for word in (name, repr(value))])
        names = [text.encode() for text in (str(path), kernel, self.target)]
        compiled = self.bridge.tilec_bench_compile(*names, words, c_strings(self.skipped_passes), self.uses_tma)
        if not compiled:
            raise RuntimeError(f"{kernel} does not compile with {defines}")
        addresses = (ctypes.c_void_p * len(tensors))(*[tensor.data_ptr() for tensor in tensors])

        def launch() -> None:
            if not self.bridge.tilec_bench_launch(ctypes.c_void_p(compiled), addresses):
                raise RuntimeError(f"{kernel} does not launch")

        return launch


@dataclass
class Case:
    """One row of the table."""

    path: Path
    kernel: str
    sizes: Defines
    tunings: list[Defines]
    tensors: list[torch.Tensor]
    expected: torch.Tensor
    peer_name: str
    peer: Work
    amount: float  # of operations or bytes
    unit: str
    tolerance: float = 2e-3
    peer_amount: float | None = None  # where the peer does other work
    triton_launches: Sequence[Work] = ()  # on the same tensors
    rival: "Case | None" = None  # another kernel of ours, whose fastest tiling then is the peer
    compiled_peer: Work | None = None  # the same work under torch.compile
    output: int = -1  # the one of `tensors` that is expected

    def check(self, launch: Work) -> None:
        output = self.tensors[self.output]
        output.fill_(float("nan"))
        launch()
        error = ((output.float() - self.expected.float()).norm() / self.expected.float().norm()).item()
        if not error <= self.tolerance:
            raise RuntimeError(f"{self.kernel} is wrong: its relative error is {error}")


class Timer:
    def __init__(self) -> None:
        self.flushed = torch.empty(FLUSHED_BYTES, dtype=torch.uint8, device="cuda")

    def seconds(self, work: Work) -> float:
        """The median of a few launches, each after the L2 cache was overwritten."""
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(LAUNCHES)]
        for start, stop in events:
            self.flushed.zero_()
            self.flushed.max()  # leaves the cache clean, so that `work` pays for no write-back
            start.record()
            work()
            stop.record()
        torch.cuda.synchronize()
        return float(statistics.median(start.elapsed_time(stop) for start, stop in events)) / 1e3

    def pairs(self, ours: Work, peer: Work) -> list[tuple[float, float]]:
        """The card throttles within seconds, so only neighbouring measurements compare."""
        peer()
        return [(self.seconds(ours), self.seconds(peer)) for _ in range(PAIRS)]
