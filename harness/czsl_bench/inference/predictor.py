"""Runs a checkpoint on arbitrary images."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from PIL import Image

from czsl_bench.backbones.towers import Features
from czsl_bench.data.decoder import ImageInput
from czsl_bench.features.sources import concatenate_batches
from czsl_bench.features.store import get_batch_size
from czsl_bench.models.checkpoint import Checkpoint
from czsl_bench.protocol.digest import NO_PAIR
from czsl_bench.results.store import Store
from czsl_bench.scoring.reference import load_model
from czsl_bench.scoring.scorer import TopKScorer
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.rng import fork_rng
from czsl_bench.utils.runtime import Runtime

Images = ImageInput | Sequence[ImageInput]
_SKIP_SUFFIXES = {".pdf", ".eps", ".ps", ".h5", ".hdf", ".mpg", ".mpeg", ".bufr", ".grib", ".ico"}
"""Formats that Pillow registers, but that are not photos."""


@dataclass(frozen=True)
class ScoredLabel:
    name: str
    attr: str | None
    obj: str
    score: float
    """Includes the calibration bias if the label is unseen."""
    seen: bool


@dataclass(frozen=True)
class Prediction:
    image: str
    predictions: Sequence[ScoredLabel] = ()
    error: str | None = None

    def to_rows(self) -> list[dict[str, Any]]:
        ranked = enumerate(self.predictions, 1)
        rows = [{"image": self.image, "rank": rank, **asdict(label)} for rank, label in ranked]
        return rows or [{"image": self.image, "error": self.error}]


class Predictor:
    """A loaded model, callable on image files, directories or PIL images."""

    def __init__(
        self, checkpoint: Checkpoint, runtime: Runtime, allow_changed_code: bool = False
    ) -> None:
        self.metadata, self.runtime = checkpoint.metadata, runtime
        if not self.metadata.from_images:
            raise BenchError("This run was made on ready features, so it cannot read images.")
        with fork_rng(runtime.device):
            self.model = load_model(checkpoint, runtime, allow_changed_code)
        self.vocabulary, self.groups = self.model.context.vocabulary, checkpoint.candidate_groups

    @classmethod
    def load(
        cls,
        run: str | Path,
        *,
        device: str | None = None,
        precision: str | None = None,
        allow_changed_code: bool = False,
    ) -> Self:
        """Load from a run id, a prefix of one, or the path of a checkpoint."""
        path = Path(run).expanduser()
        if path.suffix != ".safetensors":
            path = Store().get_checkpoint_path(Store().resolve_id(str(run)))
        return cls(
            Checkpoint.from_file(path), Runtime.choose(device, precision), allow_changed_code
        )

    @cached_property
    def scorer(self) -> TopKScorer:
        return TopKScorer(self.model, self.groups, self.runtime)

    def __call__(self, images: Images, top: int = 5) -> pd.DataFrame:
        """Return one row per image and rank. An unreadable image has one row, with its `error`."""
        rows = [row for prediction in self.stream(images, top) for row in prediction.to_rows()]
        return pd.DataFrame(rows, columns=["image", "rank", *ScoredLabel.__annotations__, "error"])

    def stream(self, images: Images, top: int = 5) -> Iterator[Prediction]:
        """Yield a prediction for each image, in constant memory."""
        if top < 1:
            raise BenchError(f"--top must be 1 or more, not {top}.")
        inputs, unreadable = find_images(images), deque[Prediction]()

        def record_error(index: int, error: BenchError) -> None:
            unreadable.append(Prediction(get_image_label(inputs, index), error=str(error)))

        for indices, features in self.encode_images(inputs, record_error):
            while unreadable:  # The decoding threads may be adding to it.
                yield unreadable.popleft()
            seen, unseen = self.scorer.score_block(features, min(top, len(self.scorer.candidates)))
            best = seen.merge(unseen.add_bias(self.metadata.bias))
            for index, pairs, scores in zip(indices, best.pairs, best.scores, strict=True):
                labels = map(
                    self.describe_pair,
                    pairs[pairs != NO_PAIR].tolist(),
                    scores.tolist(),
                    strict=False,
                )
                yield Prediction(get_image_label(inputs, index), list(labels))
        yield from unreadable

    def describe_pair(self, pair: int, score: float) -> ScoredLabel:
        vocabulary, (attr, obj) = self.vocabulary, divmod(pair, len(self.vocabulary.objs))
        attr_name, obj_name = vocabulary.attrs[attr] or None, vocabulary.objs[obj]
        return ScoredLabel(vocabulary.name(pair), attr_name, obj_name, score, pair in self._seen)

    @cached_property
    def _seen(self) -> set[int]:
        return set(self.groups[0].tolist())

    def encode_images(
        self, images: Sequence[ImageInput], skip: Callable[[int, BenchError], None] | None = None
    ) -> Iterator[tuple[list[int], Features]]:
        """Yield blocks of (image indices, features), computed and rounded as in the run."""
        backbone, size, skipped = (
            self.model.context.backbone,
            get_batch_size(self.runtime),
            set[int](),
        )
        storage_dtype = torch.float32 if backbone.is_image_changed else torch.float16

        def on_error(index: int, error: BenchError) -> None:
            if skip is None:
                raise error
            skipped.add(index)
            skip(index, error)

        @torch.no_grad()
        def encode_batch(pixels: np.ndarray) -> Features:
            features = backbone.image.encode(self.runtime.send(pixels), self.metadata.shapes)
            return {name: x.to(storage_dtype) for name, x in features.items()}

        pixel_batches = backbone.image.preprocessing.batches(images, size, on_error=on_error)
        batches = map(encode_batch, pixel_batches)
        indices = (index for index in range(len(images)) if index not in skipped)
        while block := list(islice(batches, 128 // size)):
            features = {name: x.float() for name, x in concatenate_batches(block).items()}
            yield list(islice(indices, len(next(iter(features.values()))))), features


def find_images(images: Images) -> list[ImageInput]:
    """Expand each directory in `images` to its image files, recursively and in sorted order."""
    suffixes, inputs = Image.registered_extensions().keys() - _SKIP_SUFFIXES, list[ImageInput]()
    suffixes |= {".heic", ".heif"}  # Report these as unreadable instead of skipping them.
    for image in [images] if isinstance(images, str | Path | Image.Image) else images:
        if isinstance(image, Image.Image) or not (root := Path(image).expanduser()).is_dir():
            inputs.append(image)
            continue
        files = (
            path
            for path in root.rglob("*")
            if path.suffix.lower() in suffixes and not path.is_dir()
        )
        visible = [
            str(f) for f in files if not any(p.startswith(".") for p in f.relative_to(root).parts)
        ]
        if not visible:
            raise BenchError(f"{image} holds no image files.")
        inputs += sorted(visible)
    return inputs


def get_image_label(images: Sequence[ImageInput], index: int) -> str:
    image = images[index]
    return f"image {index}" if isinstance(image, Image.Image) else str(image)
