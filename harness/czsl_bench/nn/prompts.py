"""Prompts for a text tower: fixed ones, and learnt ones."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from czsl_bench.backbones.towers import Prompt, PromptEncoder, PromptOutput
from czsl_bench.features.semantics import as_words
from czsl_bench.models.context import Context, Pairs


def pair_prompts(
    prefix: Prompt, attrs: Sequence[Prompt], objs: Sequence[Prompt], pairs: Pairs
) -> list[Prompt]:
    """The prefix, the attribute's pieces and the object's pieces, for each pair."""
    indices = zip(pairs.attrs.tolist(), pairs.objs.tolist(), strict=True)
    return [prefix + attrs[attr] + objs[obj] for attr, obj in indices]


def zero_shot_features(context: Context, pairs: Pairs, prefix: str = "a photo of") -> Tensor:
    """[n, D], of unit length: the prefix, then the attribute and the object in lower-case words."""
    text, vocabulary = context.text, context.vocabulary
    attrs = [text.tokenize(as_words(name)) for name in vocabulary.attrs]
    objs = [text.tokenize(as_words(name)) for name in vocabulary.objs]
    return text.encoder(pair_prompts(text.tokenize(prefix), attrs, objs, pairs))(None)


class SoftPrompts(nn.Module):
    """One learnt token for each primitive, after a learnt prefix for each kind of prompt.

    A primitive starts as the mean of its word pieces. Attributes, objects and pairs each learn
    their own copy of the prefix. With `pairs_only`, there are no prompts for primitives.
    """

    def __init__(
        self,
        context: Context,
        prefix: str = "a photo of",
        dropout: float = 0.0,
        pairs_only: bool = False,
        output: PromptOutput = "unit",
    ) -> None:
        super().__init__()
        self.context, self.pairs_only, self._output = context, pairs_only, output
        self.rule = f"{prefix!r} learnt for pairs, attributes and objects; a soft token a name"
        text, names = context.text, context.vocabulary.attrs + context.vocabulary.objs
        embeddings = [text.embed(text.tokenize(as_words(name) or name)).mean(0) for name in names]
        self.primitives = nn.Parameter(torch.stack(embeddings))  # [A + O, width]
        self.prefixes = nn.Parameter(text.embed(text.tokenize(prefix)).repeat(3, 1, 1))
        self.dropout = nn.Dropout(dropout)
        self._seen_encoder = self._plan_encoder(context.seen)
        self._recent_encoders: dict[bytes, PromptEncoder] = {}

    def forward(self, pairs: Pairs) -> tuple[Tensor, Tensor, Tensor]:
        """The text tower's `output` for all attributes, all objects and these pairs."""
        encode = self._seen_encoder if pairs is self.context.seen else self._get_encoder(pairs)
        features = encode(torch.cat([self.dropout(self.primitives), self.prefixes.flatten(0, 1)]))
        attrs = 0 if self.pairs_only else len(self.context.vocabulary.attrs)
        return features.split([attrs, len(features) - attrs - len(pairs), len(pairs)])

    def _get_encoder(self, pairs: Pairs) -> PromptEncoder:
        """Validation asks for the candidates of both worlds in every epoch."""
        key, recent = self.context.ids(pairs).cpu().numpy().tobytes(), self._recent_encoders
        encoder = recent.pop(key, None) or self._plan_encoder(pairs)
        self._recent_encoders = dict([*recent.items(), (key, encoder)][-2:])
        return encoder

    def _plan_encoder(self, pairs: Pairs) -> PromptEncoder:
        count, attr_count = len(self.primitives), len(self.context.vocabulary.attrs)
        tokens = [(~row,) for row in range(count)]
        attrs, objs = tokens[:attr_count], tokens[attr_count:]
        rows = torch.arange(self.prefixes.shape[:2].numel()).view(3, -1) + count
        for_attrs, for_objs, for_pairs = map(tuple, (~rows).tolist())
        primitive_prompts = [for_attrs + attr for attr in attrs] + [for_objs + obj for obj in objs]
        prompts = pair_prompts(for_pairs, attrs, objs, pairs)
        return self.context.text.encoder(
            prompts if self.pairs_only else primitive_prompts + prompts, self._output
        )
