"""`czsl-bench retrieve`."""

import math
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ImageOps

from czsl_bench.data.constants import Split
from czsl_bench.data.dataset import Vocabulary
from czsl_bench.data.decoder import ImageInput, open_rgb
from czsl_bench.features.semantics import as_words
from czsl_bench.features.splits import open_sources
from czsl_bench.inference.predictor import Images, Predictor, find_images, get_image_label
from czsl_bench.protocol.digest import TopK
from czsl_bench.results.store import Store
from czsl_bench.runs.rescore import reopen_dataset
from czsl_bench.scoring.scorer import TopKScorer
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.figures import check_figure_path, create_figure
from czsl_bench.utils.progress import log, show_progress, show_progress_bar

_GRID_COLUMNS, _MAX_GRID_IMAGES = 5, 100


@show_progress()
def retrieve(
    run: str | Path,
    text: str,
    *,
    images: Images | None = None,
    split: Split = "test",
    dataset: str | Path | None = None,
    top: int = 10,
    out: str | Path | None = None,
    device: str | None = None,
    precision: str | None = None,
    allow_changed_code: bool = False,
) -> pd.DataFrame:
    """Return the `top` matches for a pair or class, among `images` or else in a dataset split.

    Images rank by `margin`: the pair's score minus that of the best other candidate, which unlike
    a score is comparable across images. `out` gets an image grid. Unreadable files come last.
    """
    if top < 1:
        raise BenchError(f"--top must be 1 or more, not {top}.")
    figure_path = out and check_figure_path(out)
    predictor = Predictor.load(
        run, device=device, precision=precision, allow_changed_code=allow_changed_code
    )
    pair, model = parse_pair(text, predictor.vocabulary), predictor.model
    is_seen, bias = pair in predictor.groups[0], predictor.metadata.bias
    if model.config.needs().test_images and not is_seen and pair not in predictor.groups[1]:
        raise BenchError(f"This model was adapted to its candidates, and {text!r} is none of them.")
    others = [group[group != pair] for group in predictor.groups]
    scorer = TopKScorer(model, [*others, np.array([pair])], predictor.runtime)

    def compute_margins(groups: Sequence[TopK]) -> list[float]:
        seen, unseen, query = (best.scores[:, 0] for best in groups)
        return (query + bias * (not is_seen) - np.maximum(seen, unseen + bias)).tolist()

    errors: dict[int, BenchError] = {}
    inputs: Sequence[ImageInput]
    if images is None:
        dataset_info = Store().get_record(Path(run).stem).experiment.dataset
        validated, _ = reopen_dataset(dataset_info, dataset, (split,))
        data, context = validated.dataset, model.context
        source = open_sources(validated, [split], context.backbone, context.shapes)[split]
        inputs, labels = data.image_files(split), data.samples[split].labels.tolist()
        frame = pd.DataFrame({"margin": compute_margins(scorer.score_source(source, 1))})
        frame["label"] = list(map(data.vocabulary.name, labels))
    else:
        inputs, margins = find_images(images), dict[int, float]()
        with show_progress_bar("Scoring", len(inputs)) as advance:
            for indices, features in predictor.encode_images(inputs, errors.__setitem__):
                block_margins = compute_margins(scorer.score_block(features, 1))
                margins |= zip(indices, block_margins, strict=True)
                advance(len(indices))
        frame = pd.DataFrame({"margin": pd.Series(margins, dtype=float)})

    frame = frame.sort_values("margin", ascending=False, kind="stable").head(top)
    name = predictor.vocabulary.name(pair)
    log.info(f"{name} is {'seen' if is_seen else 'unseen'} in training")
    if figure_path and len(frame):
        _draw_image_grid(figure_path, name, is_seen, frame.head(_MAX_GRID_IMAGES), inputs)
    frame.insert(0, "image", [get_image_label(inputs, index) for index in frame.index])
    frame.insert(0, "rank", np.arange(len(frame)) + 1)
    failed = [
        {"image": get_image_label(inputs, index), "error": str(error)}
        for index, error in errors.items()
    ]
    return (
        pd.concat([frame, pd.DataFrame(failed)], ignore_index=True)
        if failed
        else frame.reset_index(drop=True)
    )


def parse_pair(text: str, vocabulary: Vocabulary) -> int:
    """Return the pair named by `text`, ignoring case and separators. Errors list close matches."""
    attrs, objs = (
        {as_words(n): i for i, n in enumerate(names)} for names in vars(vocabulary).values()
    )
    words = as_words(text).split()
    boundaries = range(1, len(words)) if vocabulary.is_compositional else [0]
    parses = [(" ".join(words[:index]), " ".join(words[index:])) for index in boundaries]
    for attr, obj in parses:
        if attr in attrs and obj in objs:
            return attrs[attr] * len(vocabulary.objs) + objs[obj]
    if not parses:
        raise BenchError(
            f"Give an attribute and an object, such as {as_words(vocabulary.name(0))!r}."
        )
    attr, obj = max(parses, key=lambda parse: (parse[0] in attrs) + (parse[1] in objs))
    parts = ("attribute", attr, attrs), ("object" if attr else "class", obj, objs)
    raise BenchError(
        " ".join(
            f"The run has no {role} {word!r}. The nearest: "
            f"{', '.join(get_close_matches(word, list(known), cutoff=0))}."
            for role, word, known in parts
            if word not in known
        )
    )


def _draw_image_grid(
    out: Path, name: str, is_seen: bool, frame: pd.DataFrame, images: Sequence[ImageInput]
) -> None:
    column_count = min(len(frame), _GRID_COLUMNS)
    row_count = math.ceil(len(frame) / _GRID_COLUMNS)
    with create_figure(out, (max(1.4 * column_count, 3), 1.7 * row_count + 0.4)) as figure:
        figure.suptitle(f"“{as_words(name)}”, {'seen' if is_seen else 'unseen'} in training")
        for rank, (index, row) in enumerate(
            zip(frame.index, frame.to_dict("records"), strict=True), 1
        ):
            axes, true_label = figure.add_subplot(row_count, column_count, rank), row.get("label")
            axes.imshow(ImageOps.pad(open_rgb(images[index]), (320, 320), color="white"))
            axes.set(xticks=[], yticks=[], frame_on=False)
            axes.set_title(f"{rank}.  {row['margin']:+.2f}", pad=3)
            if true_label:
                mark, colour = ("✓", "#1a7f37") if true_label == name else ("✗", "#c62828")
                axes.set_xlabel(f"{mark} {as_words(true_label)}", color=colour, fontsize=8)
