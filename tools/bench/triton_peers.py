"""Plain Triton kernels, as peers. Run as a script, it prints how long Triton takes to compile them."""

import time
from collections.abc import Callable

import torch
import triton
import triton.language as tl


@triton.jit
def add(x: tl.tensor, y: tl.tensor, total: tl.tensor, BLOCK: tl.constexpr) -> None:
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total + places, tl.load(x + places) + tl.load(y + places))


@triton.jit
def attend(
    state: tl.tuple,
    q: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    start: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    DIM: tl.constexpr,
    MASKED: tl.constexpr,
) -> tl.tuple:
    acc, peak, total = state
    places = (start + columns)[:, None] * DIM + tl.arange(0, DIM)[None, :]
    scores = tl.dot(q, tl.trans(tl.load(keys + places)))
    if MASKED:
        scores = tl.where((start + columns)[None, :] <= rows[:, None], scores, float("-inf"))
    scale: tl.constexpr = 1.4426950408889634 / DIM**0.5  # log2(e) / sqrt(dim)
    new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
    weights, decay = tl.exp2(scores * scale - new_peak[:, None]), tl.exp2(peak - new_peak)
    acc = tl.dot(weights.to(tl.float16), tl.load(values + places), acc * decay[:, None])
    return acc, new_peak, total * decay + tl.sum(weights, 1)


@triton.jit
def attention_kernel(
    Q: tl.tensor,
    K: tl.tensor,
    V: tl.tensor,
    Out: tl.tensor,
    length: tl.tensor,
    DIM: tl.constexpr,
    CAUSAL: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    first, head = tl.program_id(0) * ROWS, tl.program_id(1) * length * DIM
    rows, columns = first + tl.arange(0, ROWS), tl.arange(0, COLUMNS)
    places = head + rows[:, None] * DIM + tl.arange(0, DIM)[None, :]
    q = tl.load(Q + places)
    state = (
        tl.zeros((ROWS, DIM), tl.float32),
        tl.full((ROWS,), float("-inf"), tl.float32),
        tl.zeros((ROWS,), tl.float32),
    )
    for start in range(0, first if CAUSAL else length, COLUMNS):
        state = attend(state, q, K + head, V + head, start, rows, columns, DIM, False)
    if CAUSAL:
        for start in range(first, first + ROWS, COLUMNS):
            state = attend(state, q, K + head, V + head, start, rows, columns, DIM, True)
    tl.store(Out + places, state[0] / state[2][:, None])


@triton.jit
def matmul_kernel(
    A: tl.tensor, B: tl.tensor, C: tl.tensor, size: tl.tensor, TILE: tl.constexpr, DEPTH: tl.constexpr
) -> None:
    rows, columns = tl.program_id(1) * TILE + tl.arange(0, TILE), tl.program_id(0) * TILE + tl.arange(0, TILE)
    acc = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, size, DEPTH):
        depth = start + tl.arange(0, DEPTH)
        acc = tl.dot(
            tl.load(A + rows[:, None] * size + depth[None, :]),
            tl.load(B + depth[:, None] * size + columns[None, :]),
            acc,
        )
    tl.store(C + rows[:, None] * size + columns[None, :], acc)


def attention_launches(tensors: list[torch.Tensor], causal: bool) -> list[Callable[[], object]]:
    """One for each tiling. `tensors` are Q, K, V and the output."""
    batch, heads, length, dim = tensors[0].shape

    def launcher(rows: int, columns: int, warps: int, stages: int) -> Callable[[], object]:
        kernel = attention_kernel[length // rows, batch * heads]
        return lambda: kernel(*tensors, length, dim, causal, rows, columns, num_warps=warps, num_stages=stages)

    return [launcher(128, 128, 8, 3), launcher(128, 64, 8, 3), launcher(64, 64, 4, 3)]


def print_compile_times() -> None:
    square = torch.zeros(1024, 1024, dtype=torch.float16, device="cuda")
    heads = [torch.zeros(1, 1, 1024, 128, dtype=torch.float16, device="cuda") for _ in range(4)]
    launches = {
        "first gemm": lambda: matmul_kernel[8, 8](square, square, square.clone(), 1024, 128, 32),
        "later gemm": lambda: matmul_kernel[8, 8](square, square, square.clone(), 1024, 128, 64),
        "later attention": attention_launches(heads, causal=False)[0],
    }
    for name, launch in launches.items():
        start = time.perf_counter()
        launch()
        print(f"Triton {triton.__version__}, {name}: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__" and torch.cuda.is_available():
    print_compile_times()
