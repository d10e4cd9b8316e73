from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import AttentionBlock, Dropout, SoftPrompts, by_primitive, cosine, unit
from czsl_plugins.methods.dfsp import DfspConfig

_PROMPT_LENGTH, _END_TOKEN = 8, slice(6, 7)  # Start, "a photo of", attribute, object, end, padding.
_CHUNK_TOKENS = 1 << 16


class TextEmbeddings(NamedTuple):
    pairs: Pairs
    unfused: Tensor  # [n, D]
    fused: Tensor
    """Equal to `unfused` if the fusion depends on the image."""
    primitives: Tensor  # [A + O, 8, W]


class CrossAttention(nn.Module):
    """Cross-attention to the other modality's tokens, projected to the target width and count."""

    def __init__(self, source: tuple[int, ...], target: tuple[int, ...]) -> None:
        super().__init__()
        self.widths, self.counts = nn.Linear(source[1], target[1]), nn.Linear(source[0], target[0])
        self.dropout, self.block = Dropout(0.3), AttentionBlock(target[1], cross=True)

    def project_memory(self, source: Tensor) -> Tensor:
        return self.dropout(self.counts(self.widths(source).mT).mT)


class Dfsp(TrainedModel[DfspConfig]):
    prompt_rule = "'a photo of' learnt for pairs; a soft token a name"

    def __init__(self, config: DfspConfig, context: Context) -> None:
        super().__init__(config, context)
        self.prompts = SoftPrompts(
            context, dropout=config.token_dropout, pairs_only=True, output="states"
        )
        image_shape = context.shapes["depth100"]
        text_shape = _PROMPT_LENGTH * len(self.prompts.primitives), context.text.width
        # Raises for an unsupported tower before any features are extracted.
        context.backbone.image.project(torch.zeros(image_shape[1]).to(self.prompts.primitives))
        self.t2i = CrossAttention(text_shape, image_shape) if config.fusion != "i2t" else None
        self.i2t = CrossAttention(image_shape, text_shape) if config.fusion != "t2i" else None
        self.image_block = AttentionBlock(image_shape[1], dropout=0.3)
        self.text_block = AttentionBlock(text_shape[1], dropout=0.3)
        if self.i2t:
            self.compose = nn.Linear(text_shape[1], text_shape[1])
            self.bytes_per_score = 32 * text_shape[1]

    def interpolate(self, unfused: Tensor, fused: Tensor) -> Tensor:
        return unfused.float().lerp(fused.float(), self.config.fused_share)

    def embed_pairs(self, pairs: Pairs) -> TextEmbeddings:
        text, seen = self.context.text, self.prompts(self.context.seen)[-1]

        def project_states(states: Tensor) -> Tensor:
            unfused = text.project(states[:, _END_TOKEN])
            with text.runtime.autocast():
                end_state = states[:, _END_TOKEN]
                fused = unfused if self.i2t else text.project(self.text_block(end_state, states))
            return torch.cat([unfused.float(), self.interpolate(unfused, fused)], 1)

        is_seen = pairs is self.context.seen
        chunks = [seen] if is_seen else (self.prompts(chunk)[-1] for chunk in pairs.chunks())
        unfused, fused = torch.cat([project_states(states) for states in chunks]).unbind(1)
        return TextEmbeddings(pairs, unfused, fused, torch.cat(by_primitive(seen, self.context)))

    def embed_images(
        self, features: Features, pairs: TextEmbeddings
    ) -> tuple[Tensor, Tensor | None]:
        """Return the image features [B, D] and the image-fused primitives [B, A + O, W]."""
        tower, x, primitives = self.context.backbone.image, features["depth100"], None
        with tower.runtime.autocast():
            if self.i2t:
                chunk_size = max(_CHUNK_TOKENS // pairs.primitives.shape[:2].numel(), 1)
                chunks = [self.fuse_image(chunk, pairs.primitives) for chunk in x.split(chunk_size)]
                primitives = torch.cat(chunks)
            if self.t2i:  # All images share the memory, so they can form one sequence.
                memory = self.t2i.project_memory(pairs.primitives.transpose(0, 1).flatten(0, 1))
                x = self.t2i.block(x.flatten(0, 1)[None], memory[None]).view_as(x)
            fused = tower.project(self.image_block(x[:, :1], x)[:, 0])
        return self.interpolate(features["pooled"], fused), primitives

    def fuse_image(self, images: Tensor, primitives: Tensor) -> Tensor:
        assert self.i2t is not None
        memory = self.i2t.project_memory(images).unflatten(1, (_PROMPT_LENGTH, -1))
        memory = memory.transpose(1, 2).flatten(0, 1)
        x = self.i2t.block(primitives.repeat(len(images), 1, 1), memory)  # [B · (A + O), 8, W]
        return self.text_block(x[:, _END_TOKEN], x).view(len(images), len(primitives), -1)

    def score(
        self, images: tuple[Tensor, Tensor | None], pairs: TextEmbeddings, columns: slice
    ) -> Tensor:
        (x, primitives), text, candidates = images, self.context.text, pairs.pairs[columns]
        if primitives is None:
            return text.logit_scale * cosine(x, pairs.fused[columns])
        attrs, objs = primitives.tensor_split([len(self.context.vocabulary.attrs)], 1)
        with text.runtime.autocast():
            composed = self.compose(
                attrs.index_select(1, candidates.attrs) * objs.index_select(1, candidates.objs)
            )
        texts = self.interpolate(pairs.unfused[columns], text.project(composed))
        return text.logit_scale * (unit(texts) * unit(x)[:, None]).sum(2)

    def loss(self, batch: Batch) -> Terms:
        config, texts = self.config, self.embed_pairs(self.context.seen)
        fused = self.score(self.embed_images(batch.features, texts), texts, slice(None))
        unfused = self.context.text.logit_scale * cosine(batch.features["pooled"], texts.unfused)
        attrs, objs = by_primitive(unfused.T, self.context)
        primitives = F.cross_entropy(attrs.T, batch.attrs) + F.cross_entropy(objs.T, batch.objs)
        return {
            "fused": F.cross_entropy(fused, batch.pairs),
            "prompt": config.prompt_weight * F.cross_entropy(unfused, batch.pairs),
            "primitives": config.primitive_weight * primitives,
        }
