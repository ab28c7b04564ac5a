"""GPT-2 with a key-value cache, on a CPU or a GPU. Every operator is a tile kernel; PyTorch only holds the memory.

pip install torch safetensors "tokenizers>=1" huggingface_hub
python docs/examples/gpt2.py "The best way to learn is"
"""

import argparse
import math
from collections.abc import Iterator

import tilelang
import tilelang.language as T
import torch

HEAD = 64
FAST_MATH = {tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True}


@tilelang.jit
def embed(Tokens, Position, Words, Places, X, dtype):
    """The tokens from Position[0] on. The position is a tensor, so that a CUDA graph can replay a step."""
    rows = T.dynamic("rows")
    words, length, width = T.const("words, length, width")
    Tokens: T.Tensor((length,), "int32")
    Position: T.Tensor((1,), "int32")
    Words: T.Tensor((words, width), dtype)
    Places: T.Tensor((length, width), dtype)
    X: T.Tensor((rows, width), dtype)
    with T.Kernel(rows) as row:
        place = Position[0] + row
        token = Tokens[place]
        for j in T.Parallel(width):
            X[row, j] = Words[token, j] + Places[place, j]


@tilelang.jit(pass_configs=FAST_MATH)
def layer_norm(X, Gain, Bias, Y, dtype):
    rows = T.dynamic("rows")
    width = T.const("width")
    X: T.Tensor((rows, width), dtype)
    Gain: T.Tensor((width,), dtype)
    Bias: T.Tensor((width,), dtype)
    Y: T.Tensor((rows, width), dtype)
    with T.Kernel(rows) as row:
        x = T.alloc_fragment((width,), "float32")
        squares = T.alloc_fragment((width,), "float32")
        total = T.alloc_fragment((1,), "float32")
        T.copy(X[row, 0], x)
        T.reduce_sum(x, total, dim=0)
        for j in T.Parallel(width):
            x[j] -= total[0] / width
            squares[j] = x[j] * x[j]
        T.reduce_sum(squares, total, dim=0)
        for j in T.Parallel(width):
            Y[row, j] = x[j] * T.rsqrt(total[0] / width + 1e-5) * Gain[j] + Bias[j]


def finished(x, old, ending):
    """What a linear layer stores: x itself, its GELU, or its sum with the residual that was there."""
    if ending == "gelu":
        return x / (1 + T.exp(-math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x)))
    return x + old if ending == "add" else x


@tilelang.jit(pass_configs=FAST_MATH)
def linear(X, W, Bias, Y, dtype, ending="", block_M=128, block_N=64, block_K=32):
    M = T.dynamic("M")
    N, K = T.const("N, K")
    X: T.Tensor((M, K), dtype)
    W: T.Tensor((N, K), dtype)
    Bias: T.Tensor((N,), dtype)
    Y: T.Tensor((M, N), dtype)
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M)) as (bx, by):
        x = T.alloc_shared((block_M, block_K), dtype)
        w = T.alloc_shared((block_N, block_K), dtype)
        acc = T.alloc_fragment((block_M, block_N), "float32")
        T.clear(acc)
        for k in T.Pipelined(T.ceildiv(K, block_K), num_stages=3):
            T.copy(X[by * block_M, k * block_K], x)
            T.copy(W[bx * block_N, k * block_K], w)
            T.gemm(x, w, acc, transpose_B=True)
        for i, j in T.Parallel(block_M, block_N):
            row, column = by * block_M + i, bx * block_N + j
            Y[row, column] = finished(acc[i, j] + Bias[column], Y[row, column], ending)


@tilelang.jit(pass_configs=FAST_MATH)
def linear_row(X, W, Bias, Y, dtype, ending="", block_N=8, block_K=128):
    """The same for one row, which is as quick as the weights can be read."""
    N, K = T.const("N, K")
    X: T.Tensor((1, K), dtype)
    W: T.Tensor((N, K), dtype)
    Bias: T.Tensor((N,), dtype)
    Y: T.Tensor((1, N), dtype)
    with T.Kernel(T.ceildiv(N, block_N)) as bx:
        parts = T.alloc_fragment((block_N, block_K), "float32")
        sums = T.alloc_fragment((block_N,), "float32")
        T.clear(parts)
        for k in T.serial(T.ceildiv(K, block_K)):
            for i, j in T.Parallel(block_N, block_K):
                depth = k * block_K + j
                parts[i, j] += T.cast(W[bx * block_N + i, depth], "float32") * T.cast(X[0, depth], "float32")
        T.reduce_sum(parts, sums, dim=1)
        for i in T.Parallel(block_N):
            column = bx * block_N + i
            Y[0, column] = finished(sums[i] + Bias[column], Y[0, column], ending)


@tilelang.jit
def remember(QKV, Position, Keys, Values, dtype):
    rows = T.dynamic("rows")
    heads, length = T.const("heads, length")
    QKV: T.Tensor((rows, 3 * heads * HEAD), dtype)
    Position: T.Tensor((1,), "int32")
    Keys: T.Tensor((heads, length, HEAD), dtype)
    Values: T.Tensor((heads, length, HEAD), dtype)
    with T.Kernel(rows) as row:
        place = Position[0] + row
        for h, d in T.Parallel(heads, HEAD):
            Keys[h, place, d] = QKV[row, (heads + h) * HEAD + d]
            Values[h, place, d] = QKV[row, (2 * heads + h) * HEAD + d]


@tilelang.jit(pass_configs=FAST_MATH)
def attend(QKV, Position, Keys, Values, Y, dtype, block_M, block_N=64):
    """Causal attention of the new rows over the cache, with a running maximum."""
    rows = T.dynamic("rows")
    heads, length = T.const("heads, length")
    QKV: T.Tensor((rows, 3 * heads * HEAD), dtype)
    Position: T.Tensor((1,), "int32")
    Keys: T.Tensor((heads, length, HEAD), dtype)
    Values: T.Tensor((heads, length, HEAD), dtype)
    Y: T.Tensor((rows, heads * HEAD), dtype)
    scale = math.log2(math.e) / math.sqrt(HEAD)
    with T.Kernel(T.ceildiv(rows, block_M), heads) as (bx, h):
        q = T.alloc_shared((block_M, HEAD), dtype)
        k = T.alloc_shared((block_N, HEAD), dtype)
        v = T.alloc_shared((block_N, HEAD), dtype)
        scores = T.alloc_fragment((block_M, block_N), "float32")
        weights = T.alloc_shared((block_M, block_N), dtype)
        acc = T.alloc_fragment((block_M, HEAD), "float32")
        peak = T.alloc_fragment((block_M,), "float32")
        decay = T.alloc_fragment((block_M,), "float32")
        total = T.alloc_fragment((block_M,), "float32")

        first = Position[0] + bx * block_M
        T.copy(QKV[bx * block_M, h * HEAD], q)
        T.clear(acc)
        T.clear(total)
        T.fill(peak, -T.infinity("float32"))
        for n in T.Pipelined(T.ceildiv(first + block_M, block_N), num_stages=2):
            T.copy(Keys[h, n * block_N, 0], k)
            T.copy(Values[h, n * block_N, 0], v)
            for i, j in T.Parallel(block_M, block_N):
                scores[i, j] = T.if_then_else(n * block_N + j <= first + i, 0, -T.infinity("float32"))
            T.gemm(q, k, scores, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)
            T.copy(peak, decay)
            T.reduce_max(scores, peak, dim=1, clear=False)
            for i in T.Parallel(block_M):
                decay[i] = T.exp2((decay[i] - peak[i]) * scale)
                total[i] *= decay[i]
            for i, j in T.Parallel(block_M, block_N):
                scores[i, j] = T.exp2((scores[i, j] - peak[i]) * scale)
            T.reduce_sum(scores, total, dim=1, clear=False)
            for i, d in T.Parallel(block_M, HEAD):
                acc[i, d] *= decay[i]
            T.copy(scores, weights)
            T.gemm(weights, v, acc, policy=T.GemmWarpPolicy.FullRow)
        for i, d in T.Parallel(block_M, HEAD):
            Y[bx * block_M + i, h * HEAD + d] = acc[i, d] / total[i]


@tilelang.jit
def choose(Logits, Tokens, Position, count: T.int32, dtype, block=4096):
    """Moves the position past `count` tokens, and puts the likeliest next one there: the first, among equals."""
    words, length = T.const("words, length")
    Logits: T.Tensor((1, words), dtype)
    Tokens: T.Tensor((length,), "int32")
    Position: T.Tensor((1,), "int32")
    with T.Kernel(1, threads=512):
        best = T.alloc_fragment((block,), "float32")
        where = T.alloc_fragment((block,), "int32")
        top = T.alloc_fragment((1,), "float32")
        first = T.alloc_fragment((1,), "int32")
        T.fill(best, -T.infinity("float32"))
        T.clear(where)
        for step in T.serial(T.ceildiv(words, block)):
            for j in T.Parallel(block):
                word = step * block + j
                wins = word < words and Logits[0, word] > best[j]
                where[j] = T.if_then_else(wins, word, where[j])
                best[j] = T.if_then_else(wins, Logits[0, word], best[j])
        T.reduce_max(best, top, dim=0)
        for j in T.Parallel(block):
            where[j] = T.if_then_else(best[j] == top[0], where[j], words)
        T.reduce_min(where, first, dim=0)
        for _ in T.Parallel(1):
            place = Position[0] + count
            Tokens[place] = first[0]
            Position[0] = place


Weights = dict[str, torch.Tensor]


class GPT2:
    """`weights` have the names of the published model, and a row of each matrix for each output."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.words = weights["wte.weight"]
        self.dtype = str(self.words.dtype).removeprefix("torch.")
        self.layers = sum(name.endswith("ln_1.weight") for name in weights)
        self.length, self.width = weights["wpe.weight"].shape
        shape = (self.width // HEAD, self.length, HEAD)
        self.caches = [(self.words.new_zeros(shape), self.words.new_zeros(shape)) for _ in range(self.layers)]
        self.tokens = self.words.new_zeros(self.length, dtype=torch.int32)
        self.position = self.words.new_zeros(1, dtype=torch.int32)
        self.logits = self.words.new_empty(1, len(self.words))
        self.no_bias = self.words.new_zeros(len(self.words))

    def start(self, prompt: list[int]) -> None:
        self.tokens[: len(prompt)] = torch.tensor(prompt)
        self.position.zero_()
        self.step(len(prompt))

    def step(self, rows: int = 1) -> None:
        """Reads `rows` tokens from the position on, and appends the next."""
        x, y, qkv, hidden = (self.words.new_empty(rows, n * self.width) for n in (1, 1, 3, 4))
        embed(self.tokens, self.position, self.words, self.weights["wpe.weight"], x, self.dtype)
        for layer, cache in enumerate(self.caches):
            self.normalise(f"h.{layer}.ln_1", x, y)
            self.project(f"h.{layer}.attn.c_attn", y, qkv)
            remember(qkv, self.position, *cache, self.dtype)
            attend(qkv, self.position, *cache, y, self.dtype, 1 if rows == 1 else 64)
            self.project(f"h.{layer}.attn.c_proj", y, x, "add")
            self.normalise(f"h.{layer}.ln_2", x, y)
            self.project(f"h.{layer}.mlp.c_fc", y, hidden, "gelu")
            self.project(f"h.{layer}.mlp.c_proj", hidden, x, "add")
        self.normalise("ln_f", x[-1:], y[-1:])
        linear_row(y[-1:], self.words, self.no_bias, self.logits, self.dtype)
        choose(self.logits, self.tokens, self.position, rows, self.dtype)

    def normalise(self, name: str, x: torch.Tensor, y: torch.Tensor) -> None:
        layer_norm(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], y, self.dtype)

    def project(self, name: str, x: torch.Tensor, y: torch.Tensor, ending: str = "") -> None:
        kernel = linear_row if len(x) == 1 else linear
        kernel(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], y, self.dtype, ending)

    def generate(self, prompt: list[int], count: int) -> Iterator[int]:
        if not 0 < len(prompt) <= self.length - count:
            raise ValueError(f"a prompt needs from 1 to {self.length - count} tokens, not {len(prompt)}")
        for made in range(count):
            self.step() if made else self.start(prompt)
            yield int(self.tokens[len(prompt) + made])


def download(model: str, dtype: torch.dtype, device: str) -> Weights:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    weights = {}
    for name, tensor in load_file(hf_hub_download(model, "model.safetensors")).items():
        rows = tensor.T if ".c_" in name and tensor.ndim == 2 else tensor
        weights[name.removeprefix("transformer.")] = rows.to(device, dtype, copy=True).contiguous()
    return weights


def main() -> None:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompt")
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16"])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()

    tokenizer = Tokenizer.from_file(hf_hub_download(options.model, "tokenizer.json")).compile()
    model = GPT2(download(options.model, getattr(torch, options.dtype), options.device))
    print(options.prompt, end="", flush=True)
    pending: list[int] = []
    for token in model.generate(tokenizer.encode(options.prompt).ids, options.tokens):
        pending.append(token)
        text = tokenizer.decode(pending)
        if not text.endswith("\N{REPLACEMENT CHARACTER}"):  # a character may take several tokens
            print(text, end="", flush=True)
            pending.clear()
    print()


if __name__ == "__main__":
    main()
