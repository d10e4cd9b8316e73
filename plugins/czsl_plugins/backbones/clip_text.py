"""An open_clip text tower that takes soft tokens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from czsl_bench import BenchError, Prompt, PromptEncoder, PromptOutput, Runtime, TextTower
from czsl_bench.nn import unit
from czsl_plugins.backbones.prefix_trie import PackedPrompts, pack_prompts
from czsl_plugins.backbones.quick_gelu import fold_quick_gelu

Chunk = tuple[Tensor, int, Callable[[Tensor | None], Tensor]]
"""Prompt indices, their token count, and the function that encodes them given the soft tokens."""

# Autograd saves about this many float32 vectors of the tower's width, per token and block.
_SAVED_VECTORS = 16
_CPU_ACTIVATION_BYTES = 2 << 30


class ClipText(TextTower):
    def __init__(self, clip: Any, tokenizer: Callable[[list[str]], Tensor], dim: int) -> None:
        """`clip` is an open_clip model whose image tower has been removed."""
        super().__init__()
        self.clip, self._tokenizer = clip, tokenizer
        self.dim, self.logit_scale = dim, clip.logit_scale.exp().item()
        self.width = self._text_model.token_embedding.embedding_dim
        path = "clip.text" if hasattr(clip, "text") else "clip"
        indices = range(len(self._text_model.transformer.resblocks))
        self.block_names = [f"{path}.transformer.resblocks.{index}" for index in indices]
        # The tokens around any text: start tokens before it, end tokens and padding after it.
        empty, word = tokenizer(["", "x"])
        start = int((empty != word).nonzero()[0])
        self._head, self._tail = tuple(empty[:start].tolist()), tuple(empty[start:].tolist())
        self._placeholder = int(word[start])

    @property
    def _text_model(self) -> Any:
        return getattr(self.clip, "text", self.clip)

    @property
    def is_causal(self) -> bool:
        """Whether a prompt's feature is independent of the tokens after its end token."""
        model = self._text_model
        pooling = getattr(model, "text_pool_type", None) or model.pool_type
        has_class_token = getattr(model, "cls_emb", None) is not None
        return model.attn_mask is not None and pooling in ("argmax", "eos") and not has_class_token

    def prepare_for_runtime(self, runtime: Runtime) -> None:
        fold_quick_gelu(self)
        super().prepare_for_runtime(runtime)

    def tokenize(self, text: str) -> Prompt:
        ids = tuple(self._tokenizer([text])[0, len(self._head) :].tolist())
        return next(ids[:n] for n in range(len(ids) + 1) if ids[n:] == self._tail[: len(ids) - n])

    def embed(self, pieces: Prompt) -> Tensor:
        return self._text_model.token_embedding.weight[list(pieces)].detach()

    def encoder(self, prompts: Sequence[Prompt], output: PromptOutput = "unit") -> PromptEncoder:
        length, limit = max(map(len, prompts)), len(self._tail) - 1
        if length > limit:
            raise BenchError(f"A prompt has {length} word pieces; the text tower takes {limit}.")
        if output == "states" and not self.is_causal:
            raise BenchError(
                "This method needs a causal text tower, such as that of OpenAI's CLIP."
            )
        device = self._text_model.positional_embedding.device
        chunk_tokens = 1024 if device.type == "cpu" else 32768
        if self.is_causal:
            chunks = self._iter_packed_chunks(prompts, chunk_tokens, device, output == "states")
        else:
            chunks = self._iter_padded_chunks(prompts, chunk_tokens, device)
        shape = (len(self._head) + length + 2, self.width) if output == "states" else (self.dim,)
        postprocess = unit if output == "unit" else Tensor.float
        return partial(self._encode_chunks, list(chunks), (len(prompts), *shape), postprocess)

    def project(self, states: Tensor) -> Tensor:
        projection = self._text_model.text_projection
        with self.runtime.autocast():
            x = self._text_model.ln_final(states)
            if projection is None:
                return x
            return projection(x) if isinstance(projection, nn.Module) else x @ projection

    def _encode_chunks(
        self,
        chunks: Sequence[Chunk],
        shape: tuple[int, ...],
        postprocess: Callable[[Tensor], Tensor],
        soft: Tensor | None,
    ) -> Tensor:
        """Under autograd, chunks beyond the memory budget use activation checkpointing."""
        features = self._text_model.positional_embedding.new_empty(shape)
        budget = self._get_token_budget() if torch.is_grad_enabled() else torch.inf
        with self.runtime.autocast():
            for indices, token_count, encode in chunks:
                budget -= token_count
                x = encode(soft) if budget >= 0 else checkpoint(encode, soft, use_reentrant=False)
                features.index_copy_(0, indices, postprocess(x))
        return features

    def _get_token_budget(self) -> float:
        budget = _CPU_ACTIVATION_BYTES
        if self.runtime.is_cuda:
            budget = torch.cuda.get_device_properties(self.runtime.device).total_memory // 3
        return budget / (4 * _SAVED_VECTORS * self.width * len(self.block_names))

    def _iter_packed_chunks(
        self, prompts: Sequence[Prompt], chunk_tokens: int, device: torch.device, states: bool
    ) -> Iterator[Chunk]:
        sequences = [self._head + prompt + self._tail[: 1 + states] for prompt in prompts]
        for packed in pack_prompts(sequences, chunk_tokens, device):
            encode = partial(self._encode_packed, packed, states)
            yield packed.prompt_indices, packed.tokens.numel(), encode

    def _encode_packed(self, packed: PackedPrompts, states: bool, soft: Tensor | None) -> Tensor:
        model = self._text_model
        x = model.token_embedding(packed.tokens.clamp(min=0))
        x = _insert_soft_tokens(x, packed.tokens, soft)
        x = x + F.embedding(packed.depths, model.positional_embedding)
        # On a CPU, the fused kernel's backward pass is several times slower for rows this short.
        with sdpa_kernel(SDPBackend.MATH) if x.is_cpu and x.requires_grad else nullcontext():
            x = model.transformer(x, attn_mask=packed.build_attention_mask(self.runtime.dtype))
        if states:
            return F.embedding(packed.compute_paths(), x.flatten(0, 1))
        return self.project(x.flatten(0, 1).index_select(0, packed.ends))

    def _iter_padded_chunks(
        self, prompts: Sequence[Prompt], chunk_tokens: int, device: torch.device
    ) -> Iterator[Chunk]:
        length = len(self._head) + len(self._tail)
        for indices in torch.arange(len(prompts)).split(max(chunk_tokens // length, 1)):
            padded = [(self._head + prompts[index] + self._tail)[:length] for index in indices]
            tokens = torch.tensor(padded, device=device)
            yield indices.to(device), tokens.numel(), partial(self._encode_padded, tokens)

    def _encode_padded(self, tokens: Tensor, soft: Tensor | None) -> Tensor:
        with self._text_model.token_embedding.register_forward_hook(
            lambda _module, _inputs, embedded: _insert_soft_tokens(embedded, tokens, soft)
        ):
            return self.clip.encode_text(tokens.where(tokens >= 0, self._placeholder))


def _insert_soft_tokens(embedded: Tensor, tokens: Tensor, soft: Tensor | None) -> Tensor:
    if soft is None:
        return embedded
    return embedded.where(tokens[..., None] >= 0, F.embedding((~tokens).clamp(min=0), soft))
