"""`czsl-bench explain`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from czsl_bench.data.decoder import ImageInput
from czsl_bench.data.transforms import Pixels
from czsl_bench.features.semantics import as_words
from czsl_bench.inference.predictor import Predictor
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.figures import check_figure_path, create_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_TOP = 30
_COLOURS = ["#2f6fb5", "#58a55c", "#e08a2e", "#8d6bb8", "#c9504d", "#4aa8b0"]
_BIAS_PART = "bias for unseen"


@torch.no_grad()
def explain(
    run: str | Path,
    image: ImageInput,
    out: str | Path,
    *,
    top: int = 5,
    device: str | None = None,
    precision: str | None = None,
    allow_changed_code: bool = False,
) -> pd.DataFrame:
    """Draw an image with its top predictions, and with whatever the method's `explain` offers.

    It returns a row for each rank of each `ranking`, with the score and a column for each part.
    """
    if not 1 <= top <= _MAX_TOP:
        raise BenchError(f"--top must be from 1 to {_MAX_TOP}, not {top}.")
    path = check_figure_path(out)
    predictor = Predictor.load(
        run, device=device, precision=precision, allow_changed_code=allow_changed_code
    )
    if isinstance(image, str | Path) and path.resolve() == Path(image).resolve():
        raise BenchError(f"--out is the image itself, {image}. Choose another name.")
    ((_, features),) = predictor.encode_images([image])
    model, scorer = predictor.model, predictor.scorer
    count = len(scorer.candidates)
    raw_scores = scorer.score_columns(features, (0, count))
    explanation = model.explain(features, scorer.pairs)

    raw_parts = explanation.parts or {"score": raw_scores}
    parts = {name: _get_first_row(part) for name, part in raw_parts.items()}
    parts[_BIAS_PART] = predictor.metadata.bias * (np.arange(count) >= len(predictor.groups[0]))
    scores = _get_first_row(raw_scores) + parts[_BIAS_PART]
    rankings = {"prediction": (scores, parts)}
    for name in explanation.omissions:
        rankings[f"without {name}"] = scores - parts[name], parts | {name: np.zeros(count)}
    rows = [
        {
            "ranking": title,
            "rank": rank,
            "name": label.name,
            "seen": label.seen,
            "total": label.score,
        }
        | {name: part[column] for name, part in terms.items()}
        for title, (totals, terms) in rankings.items()
        for rank, column in enumerate(np.lexsort((scorer.candidates, -totals))[:top], 1)
        for label in [predictor.describe_pair(int(scorer.candidates[column]), totals[column])]
    ]
    frame, pixels = pd.DataFrame(rows), model.context.backbone.image.preprocessing.read(image)
    nonzero_parts = [name for name in parts if parts[name].any()]
    _draw_explanation(path, pixels, explanation.maps, frame, nonzero_parts)
    return frame


def _get_first_row(values: Tensor) -> np.ndarray:
    return values[0].double().cpu().numpy()


def _draw_explanation(
    out: Path, pixels: Pixels, maps: Mapping[str, Tensor], frame: pd.DataFrame, parts: list[str]
) -> None:
    rankings = frame.groupby("ranking", sort=False)
    heights = 2.3, 0.9 + 0.28 * frame["rank"].max()
    with create_figure(out, (8, sum(heights)) if maps else (7, max(heights))) as figure:
        if maps:
            grid = figure.add_gridspec(2, 1, height_ratios=heights)
        else:
            grid = figure.add_gridspec(1, 2, width_ratios=(1, 2))
        image_figure, bar_figure = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        panels = image_figure.subplots(1, 1 + len(maps), squeeze=False)[0]
        for axes, title in zip(panels, ["The model's view", *maps], strict=True):
            axes.imshow(pixels, interpolation="lanczos")
            axes.set(title=title, xticks=[], yticks=[], frame_on=False)
            if title in maps:
                _draw_heatmap(axes, _get_first_row(maps[title]), pixels)
        panels = bar_figure.subplots(1, rankings.ngroups, sharex=True, squeeze=False)[0]
        for axes, (name, rows) in zip(panels, rankings, strict=True):
            _draw_stacked_bars(axes, str(name).capitalize(), rows, parts)
        bar_figure.legend(
            *panels[0].get_legend_handles_labels(),
            loc="outside lower center",
            ncols=len(parts) + 1,
            frameon=False,
        )


def _draw_heatmap(axes: Axes, values: np.ndarray, pixels: Pixels) -> None:
    height, width, _ = pixels.shape
    grid = values.reshape(round(math.sqrt(len(values) * height / width)), -1)
    extent = -0.5, width - 0.5, height - 0.5, -0.5
    axes.imshow(grid, cmap="inferno", alpha=0.6, extent=extent, interpolation="bicubic")
    axes.set_xlabel(f"dark {grid.min():.3g} to bright {grid.max():.3g}", fontsize=7, color="#555")


def _draw_stacked_bars(axes: Axes, title: str, rows: Any, parts: list[str]) -> None:
    """Draw stacked bars: positive parts right of zero, negative left, and a diamond at the sum."""
    positions, right, left = np.arange(len(rows)), np.zeros(len(rows)), np.zeros(len(rows))
    for index, name in enumerate(parts):
        values = rows[name].to_numpy()
        colour = "#b8bec6" if name == _BIAS_PART else _COLOURS[index % len(_COLOURS)]
        axes.barh(
            positions, values, 0.7, np.where(values > 0, right, left), color=colour, label=name
        )
        right, left = right + values.clip(min=0), left + values.clip(max=0)
    axes.plot(rows["total"], positions, "D", color="black", markersize=3.5, label="total")
    names = [
        f"{as_words(row.name)}{' (unseen)' * (not row.seen)}  {row.total:.2f}"
        for row in rows.itertuples()
    ]
    axes.set_yticks(positions, names)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set(title=title, ylim=(len(rows) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
