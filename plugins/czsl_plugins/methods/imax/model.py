"""IMAX as the paper describes it. z is an image's embedding, p a prototype."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, BenchError, Context, Explanation, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import Mlp, PairMlp, SoftPrompts, cosine, dot, unit
from czsl_plugins.methods.imax.complex_space import Complex, Similarity, compute_pseudo_labels
from czsl_plugins.methods.imax.config import ImaxConfig
from czsl_plugins.methods.imax.decouplers import Agv, AveragePool, Decoupler, Oga


@dataclass(frozen=True)
class Prototypes:
    pairs: Pairs
    attr: Tensor  # p^a [A, D]
    obj: Tensor  # p^o [O, D]
    composition: Tensor  # p^r [len(pairs), D], of unit length
    complex: Complex  # The parts of p^c


@dataclass(frozen=True)
class Embeddings:
    attr: Tensor  # z^a [B, D]
    obj: Tensor  # z^o
    composition: Tensor  # z^r
    complex: Complex  # z^c


@dataclass(frozen=True)
class ImageTerms:
    """The pair-independent terms of an image's score, with the weights of Eq. 26 applied."""

    by_attr: Tensor  # [A, B]
    by_obj: Tensor  # [O, B]
    query: Tensor  # [B, D], for the product with p^r
    similarity: Similarity


class WordPrototypes(nn.Module):
    """p^a, p^o and p^r from word vectors (Section 3.2, Eq. 11)."""

    def __init__(self, config: ImaxConfig, context: Context, dim: int) -> None:
        super().__init__()
        self.attr_vectors, self.obj_vectors = context.vectors()
        width, hidden = self.attr_vectors.shape[1], int(config.hidden * dim)
        self.dropout = nn.Dropout(config.token_dropout)
        self.embed_attr, self.embed_obj = Mlp(width, hidden, dim), Mlp(width, hidden, dim)
        self.compose = PairMlp(dim, hidden, dim)

    def forward(self, pairs: Pairs) -> tuple[Tensor, Tensor, Tensor]:
        p_a = self.embed_attr(self.dropout(self.attr_vectors))
        p_o = self.embed_obj(self.dropout(self.obj_vectors))
        return p_a, p_o, unit(self.compose(p_a, p_o, pairs))


class Imax(TrainedModel[ImaxConfig]):
    def __init__(self, config: ImaxConfig, context: Context) -> None:
        super().__init__(config, context)
        self.names: nn.Module
        if context.semantics:
            if config.pair_branch:
                raise BenchError(
                    "pair_branch needs a backbone with a text tower, and no semantics."
                )
            self.dim = dim = context.shapes["patches"][-1]
            self.names = WordPrototypes(config, context, dim)
        else:
            self.dim = dim = context.text.dim
            self.names = SoftPrompts(context, dropout=config.token_dropout)
            self.prompt_rule = self.names.rule
        channels = context.shapes["patches"][-1]
        self.project = nn.Identity() if channels == dim else nn.Linear(channels, dim)

        has_attention = config.spatial or config.channel
        self.agv_obj, self.agv_attr = (
            self.build_agv() if has_attention and is_enabled else AveragePool(self.build_mlp(dim))
            for is_enabled in (config.obj_agv, config.attr_agv)
        )
        self.oga = Oga(dim) if config.oga else AveragePool(self.build_mlp(dim))
        self.fuse, self.compose = self.build_mlp(2 * dim), self.build_mlp(2 * dim)  # E^f, E_v^c
        self.image_real, self.image_imag = self.build_mlp(dim), self.build_mlp(dim)  # E_v^o, E_v^a
        self.name_real = self.build_prototype_layer()  # E_s^o
        self.name_imag = self.build_prototype_layer()  # E_s^a

    def build_mlp(self, input_dim: int) -> nn.Module:
        return Mlp(input_dim, int(self.config.hidden * self.dim), self.dim, self.config.dropout)

    def build_prototype_layer(self) -> nn.Module:
        return Mlp(self.dim, int(self.config.hidden * self.dim), self.dim)

    def build_agv(self) -> Decoupler:
        pooled_dim = self.context.shapes["pooled"][-1]
        return Agv(pooled_dim, self.dim, self.config.spatial, self.config.channel)

    def embed_pairs(self, pairs: Pairs) -> Prototypes:
        p_a, p_o, p_r = self.names(pairs)
        p_c = Complex(self.name_real(p_o), self.name_imag(p_a))  # Eq. 15
        return Prototypes(pairs, p_a, p_o, p_r, p_c)

    def project_patches(self, features: Features) -> Tensor:
        return self.project(features["patches"])

    def decouple(self, features: Features, p: Prototypes) -> Embeddings:
        patches, pooled = self.project_patches(features).to(p.obj.dtype), features["pooled"]
        z_o = self.agv_obj(patches, pooled)  # Eq. 1–4
        bias = self.oga(patches, z_o, p.obj)  # Eq. 5–7
        z_a = self.fuse(torch.cat([self.agv_attr(patches, pooled), bias], 1))  # Eq. 8
        z_r = self.compose(torch.cat([z_a, z_o], 1))  # Eq. 11
        z_c = Complex(self.image_real(z_o), self.image_imag(z_a))  # Eq. 14
        return Embeddings(z_a, z_o, z_r, z_c)

    def compute_similarity(self, z: Embeddings, p: Prototypes, phase: bool) -> Similarity:
        return Similarity.from_vectors(z.complex, p.complex, phase)

    def loss(self, batch: Batch) -> Terms:
        config, seen, unseen = self.config, self.context.seen, self.context.unseen
        p = self.embed_pairs(seen)
        z = self.decouple(batch.features, p)
        rho = self.compute_similarity(z, p, config.train_phase)

        def get_loss(scores: Tensor, target: Tensor, tau: float = config.tau) -> Tensor:
            return F.cross_entropy(scores / tau, target)

        weight = config.primitive_weight
        terms = {
            "attr": weight * get_loss(cosine(z.attr, p.attr), batch.attrs),  # Eq. 9
            "obj": weight * get_loss(cosine(z.obj, p.obj), batch.objs),  # Eq. 10
            "composition": get_loss(cosine(z.composition, p.composition), batch.pairs),  # Eq. 12
            "complex": get_loss(rho.score_pairs(seen), batch.pairs),  # Eq. 20
        }
        if unseen is not None:
            mu = compute_pseudo_labels(p.complex, seen[batch.pairs], unseen, config.epsilon)
            terms["apd"] = config.alpha * get_loss(rho.score_pairs(unseen), mu)  # Eq. 24, 25
        if config.pair_branch:
            scores = cosine(batch.features["pooled"], p.composition)
            terms["pair"] = get_loss(scores, batch.pairs, config.pair_tau)
        return terms

    def compute_primitive_scores(self, z: Embeddings, p: Prototypes) -> tuple[Tensor, Tensor]:
        offset = self.config.primitive_offset
        return cosine(p.attr, z.attr) + offset, cosine(p.obj, z.obj) + offset

    def embed_images(self, features: Features, pairs: Prototypes) -> ImageTerms:
        config, z = self.config, self.decouple(features, pairs)
        by_attr, by_obj = self.compute_primitive_scores(z, pairs)
        query = config.beta * config.score_composition * unit(z.composition)
        if config.pair_branch:
            query = query + config.pair_weight * unit(features["pooled"])
        similarity = self.compute_similarity(z, pairs, config.score_phase)
        by_attr = config.beta * config.score_primitives * by_attr
        return ImageTerms(by_attr, by_obj, query, similarity)

    def score(self, images: ImageTerms, pairs: Prototypes, columns: slice) -> Tensor:
        """Eq. 26: β·(cos_attr · cos_obj + cos_composition) + ρs − ρp, and the pair branch."""
        candidates = pairs.pairs[columns]
        scores = dot(pairs.composition[columns], images.query).addcmul_(
            images.by_attr.index_select(0, candidates.attrs),
            images.by_obj.index_select(0, candidates.objs),
        )
        if self.config.score_complex:
            scores += images.similarity.score_pairs(candidates).T
        return scores.T.contiguous()

    def explain(self, features: Features, pairs: Prototypes) -> Explanation:
        config, z = self.config, self.decouple(features, pairs)
        patches = self.project_patches(features)
        maps = {
            "AGV, for the object": self.agv_obj.compute_patch_weights(patches),
            "AGV, for the attribute": self.agv_attr.compute_patch_weights(patches),
            "OGA": self.oga.compute_patch_weights(patches, z.obj, pairs.obj),
        }
        parts = {}
        if config.pair_branch:
            cosines = cosine(features["pooled"], pairs.composition)
            parts["pair branch"] = config.pair_weight * cosines
        if config.score_complex:
            rho_s = self.compute_similarity(z, pairs, phase=False)
            parts["similarity"] = rho_s.score_pairs(pairs.pairs)
        if config.score_complex and config.score_phase:
            rho = self.compute_similarity(z, pairs, phase=True)
            parts["phase"] = rho.score_pairs(pairs.pairs) - parts["similarity"]
        total = self.score(self.embed_images(features, pairs), pairs, slice(None))
        return Explanation(
            {title: weights for title, weights in maps.items() if weights is not None},
            {"real": total - sum(parts.values()), **parts},
            omissions=["phase"] if "phase" in parts else [],
        )
