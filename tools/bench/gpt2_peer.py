"""The model of docs/examples/gpt2.py in PyTorch's own operators, with a cache that is made beforehand."""

from typing import Any

import torch
from torch.nn import functional

HEAD = 64


class GPT2:
    def __init__(self, weights: dict[str, torch.Tensor]) -> None:
        self.weights = weights
        self.words = weights["wte.weight"]
        self.length, self.width = weights["wpe.weight"].shape
        layers = sum(name.endswith("ln_1.weight") for name in weights)
        self.caches = list(self.words.new_zeros(layers, 2, 1, self.width // HEAD, self.length, HEAD))
        self.tokens = self.words.new_zeros(self.length, dtype=torch.int64)
        self.position = self.words.new_zeros(1, dtype=torch.int64)
        self.logits = self.words.new_empty(1, len(self.words))

    def start(self, prompt: list[int]) -> None:
        self.tokens[: len(prompt)] = torch.tensor(prompt)
        self.position.zero_()
        self.step(len(prompt))

    def normalise(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(x, (self.width,), self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def project(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    @torch.inference_mode()
    def step(self, rows: int = 1) -> None:
        """Several rows must be the first. A step on a GPU masks the whole cache, so that a graph can replay it."""
        places = self.position + torch.arange(rows, device=self.words.device)
        is_masked = self.words.is_cuda and rows == 1
        seen = self.length if is_masked else int(self.position) + rows
        mask = torch.arange(seen, device=places.device) <= places[:, None] if is_masked else None
        x = self.words[self.tokens[places]] + self.weights["wpe.weight"][places]
        for layer, cache in enumerate(self.caches):
            qkv = self.project(f"h.{layer}.attn.c_attn", self.normalise(f"h.{layer}.ln_1", x))
            qkv = qkv.view(1, rows, 3, -1, HEAD).permute(2, 0, 3, 1, 4)
            cache.index_copy_(3, places, qkv[1:])
            keys, values = cache[:, :, :, :seen]
            y = functional.scaled_dot_product_attention(qkv[0], keys, values, mask, is_causal=rows > 1)
            x += self.project(f"h.{layer}.attn.c_proj", y.transpose(1, 2).reshape(rows, -1))
            y = self.project(f"h.{layer}.mlp.c_fc", self.normalise(f"h.{layer}.ln_2", x))
            x += self.project(f"h.{layer}.mlp.c_proj", functional.gelu(y, approximate="tanh"))
        self.logits = functional.linear(self.normalise("ln_f", x[-1:]), self.words)
        self.position += rows
        self.tokens.index_copy_(0, self.position, self.logits.argmax(1))


def random_weights(
    dtype: torch.dtype, device: str, layers: int = 12, width: int = 768, words: int = 50257, length: int = 1024
) -> dict[str, torch.Tensor]:
    weights = {"wte.weight": torch.randn(words, width), "wpe.weight": torch.randn(length, width)}
    for name in ["ln_f", *[f"h.{layer}.ln_{n}" for layer in range(layers) for n in (1, 2)]]:
        weights |= {f"{name}.weight": 1 + torch.randn(width) / 8, f"{name}.bias": torch.randn(width) / 8}
    sizes = {"attn.c_attn": (3, 1), "attn.c_proj": (1, 1), "mlp.c_fc": (4, 1), "mlp.c_proj": (1, 4)}
    for layer in range(layers):
        for name, (outputs, inputs) in sizes.items():
            weights[f"h.{layer}.{name}.weight"] = torch.randn(outputs * width, inputs * width) / (inputs * width) ** 0.5
            weights[f"h.{layer}.{name}.bias"] = torch.randn(outputs * width) / 8
    return {name: tensor.to(device, dtype) for name, tensor in weights.items()}


def check(ours: Any, peer: GPT2, prompt: list[int], steps: int) -> None:
    """In float32 on a CPU the tokens must match. Elsewhere a near tie may part them, so both follow the peer's."""
    is_precise = peer.words.dtype == torch.float32 and not peer.words.is_cuda
    for step in range(steps + 1):
        for model in (ours, peer):
            if step == 0:
                model.start(prompt)
            else:
                model.step()
        got, want = (model.logits.float() - model.logits.float().mean() for model in (ours, peer))
        error = float((got - want).norm() / want.norm())
        assert error < (1e-4 if is_precise else 0.2), f"the logits of step {step} differ by {error}"
        if not is_precise:
            ours.tokens.copy_(peer.tokens)
    torch.testing.assert_close(ours.tokens.long(), peer.tokens, rtol=0, atol=0)
