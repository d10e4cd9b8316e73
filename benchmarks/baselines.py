"""Reference implementations in float32. Each function does its setup, and returns a workload.

A `--peers` file overrides them by name, so the names and the parameters are a public interface.
"""

from pathlib import Path

import numpy as np
import open_clip
import timm
import torch
from PIL import Image
from scipy.linalg import solve_sylvester
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from benchmarks.timing import Workload
from czsl_bench import Dataset

PROMPT_TOKENS = 8


def open_world_auc(scores: Tensor, data: Dataset) -> Workload:
    """One pass over the matrix for each bias. The workload returns the AUC in percent."""
    labels = torch.from_numpy(data.samples["test"].labels)
    is_unseen = torch.ones(scores.shape[1], dtype=torch.bool)
    is_unseen[data.pairs["train"]] = False

    def compute_auc() -> float:
        best, predictions = scores.masked_fill(~is_unseen, -torch.inf).max(1)
        gaps = (scores[:, ~is_unseen].amax(1) - best - 1e-4)[predictions == labels].sort().values
        seen, unseen = [], []
        for bias in [*gaps[:: max(len(gaps) // 20, 1)], 1e3]:
            predictions = torch.cat(
                [(block + bias * is_unseen).argmax(1) for block in scores.split(32)]
            )
            seen.append((predictions == labels)[~is_unseen[labels]].float().mean())
            unseen.append((predictions == labels)[is_unseen[labels]].float().mean())
        return 100 * float(np.trapezoid(seen, unseen))

    return compute_auc


def pair_prompts(count: int) -> Workload:
    """CLIP ViT-L/14's text tower on `count` prompts, without prefix sharing."""
    clip = _load_clip("ViT-L-14-quickgelu")
    tokens = torch.randn(count, PROMPT_TOKENS, 768) / 50
    return torch.no_grad()(lambda: _encode_text(clip, tokens))


def oga(patches: Tensor, z_o: Tensor, p_o: Tensor) -> Workload:
    """Eq. 5–7 forward and backward, through an objects × batch × HW × D tensor."""
    noise_filter = nn.Linear(p_o.shape[1], p_o.shape[1], bias=False)
    return lambda: _compute_deviation(noise_filter(patches), z_o, p_o).sum().backward()


def training_step(data: Dataset, batch_size: int, adapters: bool = False) -> Workload:
    """A lower bound on a step without caching: both towers and OGA, but no other head."""
    clip, vocabulary = _load_clip("ViT-B-32-quickgelu"), data.vocabulary
    clip.visual.output_tokens = True
    sizes = [len(data.pairs["train"]), len(vocabulary.attrs), len(vocabulary.objs)]
    tokens = nn.Parameter(torch.randn(sum(sizes), PROMPT_TOKENS, 512) / 50)
    parameters, images = [tokens], torch.randn(batch_size, 3, 224, 224)
    for block in clip.visual.transformer.resblocks if adapters else ():
        for branch in (block.ls_1, block.ls_2):
            adapter = nn.Sequential(nn.Linear(768, 64), nn.ReLU(), nn.Linear(64, 768))
            branch.register_forward_hook(lambda _, __, x, adapter=adapter: x + 0.1 * adapter(x))
            parameters += adapter.parameters()
    optimizer = torch.optim.Adam(parameters)

    def run_step() -> None:
        pooled, patches = clip.visual(images)
        pairs, attrs, objs = _encode_text(clip, tokens).split(sizes)
        bias = _compute_deviation(patches @ clip.visual.proj, pooled, objs)
        ((pooled @ pairs.T).logsumexp(1) + (bias @ attrs.T).logsumexp(1)).mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return run_step


def scoring_step(data: Dataset, batch_size: int, open_world: bool) -> Workload:
    """A lower bound on one batch of an evaluation: the image tower and OGA, without prompts."""
    clip, images = _load_clip("ViT-B-32-quickgelu"), torch.randn(batch_size, 3, 224, 224)
    clip.visual.output_tokens = True
    count = data.vocabulary.pair_count if open_world else len(data.listed_pairs)
    pairs, objs = torch.randn(count, 512), torch.randn(len(data.vocabulary.objs), 512)

    @torch.no_grad()
    def score_batch() -> Tensor:
        pooled, patches = clip.visual(images)
        return _compute_deviation(patches @ clip.visual.proj, pooled, objs) @ pairs.T

    return score_batch


def extraction(backbone: str, files: list[str], output_path: Path) -> Workload:
    """A default DataLoader, with the library's own model and transform."""
    if backbone == "resnet18":
        model = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    else:
        clip, _, transform = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
        model = clip.visual.eval()

    class Images(list):
        def __getitem__(self, index: int) -> Tensor:
            return transform(Image.open(files[index]).convert("RGB"))

    loader = DataLoader(Images(files), batch_size=32)
    return torch.no_grad()(lambda: torch.save(torch.cat(list(map(model, loader))), output_path))


def _load_clip(architecture: str) -> nn.Module:
    clip = open_clip.create_model(architecture, "openai", force_context_length=PROMPT_TOKENS)
    return clip.eval().requires_grad_(False)


def _encode_text(clip: nn.Module, tokens: Tensor) -> Tensor:
    states = clip.transformer(tokens + clip.positional_embedding, attn_mask=clip.attn_mask)
    return clip.ln_final(states[:, -1]) @ clip.text_projection


def _compute_deviation(patches: Tensor, z_o: Tensor, p_o: Tensor) -> Tensor:
    weights = (F.normalize(z_o) @ F.normalize(p_o).T).softmax(1).detach()
    sigma = (patches - p_o[:, None, None]).square().mean(2).sqrt()
    return torch.einsum("bo,obd->bd", weights, sigma)


def sylvester(features: np.ndarray, labels: np.ndarray, lams: list[float]) -> Workload:
    """The products once, and Bartels-Stewart for each λ."""

    def solve_equations() -> None:
        x = features / np.linalg.norm(features.astype(np.float64), axis=1, keepdims=True)
        y = np.eye(labels.max() + 1)[labels].T
        counts, gram, sums = y @ y.T, x.T @ x, y @ x
        for lam in lams:
            solve_sylvester(counts, lam * gram, (1 + lam) * sums)

    return solve_equations


def compcos_epoch(data: Dataset, features: Tensor, attrs: Tensor, objs: Tensor) -> Workload:
    """Precomputed features through a `DataLoader`. Each step embeds every seen pair."""
    vocabulary, seen, width = data.vocabulary, data.pairs["train"], attrs.shape[1]
    layers = nn.Linear(512, 768), nn.LayerNorm(768), nn.ReLU(), nn.Dropout(), nn.Linear(768, width)
    image, compose = nn.Sequential(*layers), nn.Linear(2 * width, width)
    attrs, objs, (a, o) = nn.Parameter(attrs), nn.Parameter(objs), vocabulary.primitives(seen)
    parameters = [attrs, objs, *image.parameters(), *compose.parameters()]
    optimizer = torch.optim.Adam(parameters, 5e-5, weight_decay=5e-5)
    labels = seen.searchsorted(data.samples["train"].labels)
    loader = DataLoader(list(zip(features, labels, strict=True)), 128, shuffle=True)

    def run_epoch() -> None:
        for x, y in loader:
            pairs = F.normalize(compose(torch.cat([attrs[a], objs[o]], 1)))
            optimizer.zero_grad()
            F.cross_entropy(50 * F.normalize(image(x)) @ pairs.T, y).backward()
            optimizer.step()

    return run_epoch
