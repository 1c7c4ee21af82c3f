"""distilgpt2 through tinygrad on gpurt, checked against transformers on the CPU.

    pip install '.[tinygrad]' torch transformers
    python examples/tinygrad_gpt2.py [prompt]

Each token is one replay of a TinyJit over a cache of keys and values, at a symbolic position.
"""

import statistics
import sys
import time
from pathlib import Path

import gpurt.tinygrad
import torch
from huggingface_hub import hf_hub_download
from tinygrad import Context, Tensor, TinyJit, UOp, Variable, nn
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

MODEL = "distilbert/distilgpt2"
PROMPT = "When the old lighthouse keeper opened the door, he"
NEW_TOKENS = 20


class GPT2:
    """Takes one token at a time, and remembers at most `length` of them."""

    def __init__(self, config: GPT2Config, checkpoint: Path, length: int) -> None:
        self.config = config
        self.weights = {
            name.removeprefix("transformer."): stored.to("GPURT").realize()
            for name, stored in nn.state.safe_load(checkpoint).items()
            if not name.endswith(".attn.bias")  # A causal mask, which one query does not need.
        }
        shape = (2, length, config.n_embd)
        self.caches = [Tensor.zeros(shape).contiguous().realize() for _ in range(config.n_layer)]

    def linear(self, x: Tensor, name: str) -> Tensor:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, x: Tensor, name: str) -> Tensor:
        x = x.layernorm(eps=self.config.layer_norm_epsilon)
        return x * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attend(self, x: Tensor, layer: int, position: UOp) -> Tensor:
        heads, width = self.config.n_head, self.config.n_embd
        projected = self.linear(x, f"h.{layer}.attn.c_attn").reshape(3, 1, width).contiguous()
        cache = self.caches[layer]
        cache[:, position : position + 1].assign(projected[1:]).realize()
        query, keys, values = (
            rows.reshape(rows.shape[0], heads, width // heads).transpose(0, 1)
            for rows in (projected[0], cache[0, : position + 1], cache[1, : position + 1])
        )
        mixed = query.scaled_dot_product_attention(keys, values).reshape(1, width)
        return self.linear(mixed, f"h.{layer}.attn.c_proj")

    def predict(self, token: Tensor, position: UOp) -> Tensor:
        embeddings = self.weights["wte.weight"]
        x = (embeddings[token] + self.weights["wpe.weight"][position : position + 1]).contiguous()
        for layer in range(self.config.n_layer):
            x = x + self.attend(self.norm(x, f"h.{layer}.ln_1"), layer, position)
            hidden = self.linear(self.norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc").gelu()
            x = (x + self.linear(hidden, f"h.{layer}.mlp.c_proj")).contiguous()
        return (self.norm(x, "ln_f") @ embeddings.T).argmax(-1).realize()


def generate_on_gpurt(prompt: list[int]) -> list[int]:
    length = len(prompt) + NEW_TOKENS
    checkpoint = Path(hf_hub_download(MODEL, "model.safetensors"))
    predict = TinyJit(GPT2(GPT2Config.from_pretrained(MODEL), checkpoint, length).predict)
    position = Variable("position", 0, length - 1)
    tokens, seconds = list(prompt), []
    for at in range(length - 1):
        start = time.perf_counter()
        following = int(predict(Tensor([tokens[at]]), position.bind(at)).item())
        seconds.append(time.perf_counter() - start)
        if at + 1 == len(tokens):
            tokens.append(following)
    compiles = gpurt.default_client().stats().compiles
    print(f"first two tokens: {sum(seconds[:2]):.1f} s, with {compiles} compiles")
    print(f"each later token: {statistics.median(seconds[2:]) * 1000:.0f} ms")
    return tokens[len(prompt) :]


def generate_with_transformers(prompt: list[int]) -> list[int]:
    model, tokens = GPT2LMHeadModel.from_pretrained(MODEL), list(prompt)
    with torch.no_grad():
        for _ in range(NEW_TOKENS):
            tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    return tokens[len(prompt) :]


def main() -> int:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    prompt = tokenizer.encode(" ".join(sys.argv[1:]) or PROMPT)
    print(f"device: {gpurt.default_client().devices[0].name}")
    with Context(DEV="GPURT"):
        ours = generate_on_gpurt(prompt)
    theirs = generate_with_transformers(prompt)
    print(f"prompt:       {tokenizer.decode(prompt)!r}")
    print(f"gpurt:        {tokenizer.decode(ours)!r}")
    print(f"transformers: {tokenizer.decode(theirs)!r}")
    matches = sum(a == b for a, b in zip(ours, theirs, strict=True))
    print(f"{matches} of {NEW_TOKENS} tokens match")
    return int(matches != NEW_TOKENS)


if __name__ == "__main__":
    sys.exit(main())
