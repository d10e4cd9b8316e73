"""The parts of the authors' later code (LanchJL/IMAX) that differ from their paper."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from czsl_bench import Features
from czsl_bench.nn import Mlp, cosine, unit
from czsl_plugins.methods.imax.complex_space import Complex, Similarity
from czsl_plugins.methods.imax.decouplers import SE_REDUCTION, Decoupler
from czsl_plugins.methods.imax.model import Embeddings, Imax, Prototypes

_AGV_DROPOUT = 0.3


class MultiMapAgv(Decoupler):
    """D spatial maps, averaged, with an MLP after the pooling and another before the SE block."""

    def __init__(self, pooled_dim: int, dim: int) -> None:
        super().__init__()
        self.filter, self.norm = nn.Linear(dim, dim, bias=False), nn.BatchNorm1d(dim)
        self.after_pooling = Mlp(dim, 2 * dim, dim, _AGV_DROPOUT, batch_norm=True)
        self.before_se_block = Mlp(pooled_dim, 2 * dim, dim, _AGV_DROPOUT, batch_norm=True)
        self.se_block = Mlp(dim, max(dim // SE_REDUCTION, 1), dim)

    def compute_patch_weights(self, patches: Tensor, *inputs: Tensor) -> Tensor:
        maps = self.norm(self.filter(patches).flatten(0, 1).to(patches.dtype)).sigmoid()
        return maps.view_as(patches).mean(2)

    def forward(self, patches: Tensor, pooled: Tensor) -> Tensor:
        z = self.after_pooling((self.compute_patch_weights(patches)[..., None] * patches).mean(1))
        return z * self.se_block(self.before_se_block(pooled)).sigmoid() + z


class ReleasedImax(Imax):
    def build_mlp(self, input_dim: int) -> nn.Module:
        hidden = int(self.config.hidden * input_dim)
        return Mlp(input_dim, hidden, self.dim, self.config.dropout, batch_norm=True)

    def build_prototype_layer(self) -> nn.Module:
        return nn.Linear(self.dim, self.dim)

    def build_agv(self) -> Decoupler:
        return MultiMapAgv(self.context.shapes["pooled"][-1], self.dim)

    def project_patches(self, features: Features) -> Tensor:
        return unit(self.project(features["patches"]))

    def decouple(self, features: Features, p: Prototypes) -> Embeddings:
        """Like `Imax.decouple`, with L2 normalisation at every stage."""
        patches, pooled = self.project_patches(features), features["pooled"]
        z_o = unit(self.agv_obj(patches, pooled))
        bias = self.oga(patches, z_o, p.obj)
        z_a = unit(self.fuse(torch.cat([unit(self.agv_attr(patches, pooled)), bias], 1)))
        z_r = self.compose(unit(torch.cat([z_a, z_o], 1)))
        return Embeddings(z_a, z_o, z_r, Complex(self.image_real(z_o), self.image_imag(z_a)))

    def compute_similarity(self, z: Embeddings, p: Prototypes, phase: bool) -> Similarity:
        """Real and imaginary parts are normalised separately, so both vectors have norm √2."""
        image, prototypes = (Complex(unit(c.real), unit(c.imag)) for c in (z.complex, p.complex))
        rho = Similarity.from_vectors(image, prototypes, phase)
        return replace(rho, by_attr=2 * rho.by_attr, by_obj=2 * rho.by_obj)

    def compute_primitive_scores(self, z: Embeddings, p: Prototypes) -> tuple[Tensor, Tensor]:
        """Return probabilities. That code adds them to logits, at a tenth of a cosine's weight."""
        by_attr = (cosine(p.attr, z.attr) / self.config.tau).softmax(0)
        return by_attr / 10, (cosine(p.obj, z.obj) / self.config.tau).softmax(0)
