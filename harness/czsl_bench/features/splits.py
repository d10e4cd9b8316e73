"""Opens a feature source for each split of a dataset."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from czsl_bench.audit.validation import ValidatedDataset
from czsl_bench.backbones.backbone import Backbone
from czsl_bench.backbones.towers import Shapes
from czsl_bench.cache.entries import reserve_space
from czsl_bench.data.constants import Augmentation, Split
from czsl_bench.data.dataset import Dataset, Indices
from czsl_bench.data.folds import Fold
from czsl_bench.features.sources import ArraySource, ConcatSource, EncoderSource, FeatureSource
from czsl_bench.features.store import FeatureStore, ImageSet
from czsl_bench.utils.errors import BenchError, format_items
from czsl_bench.utils.files import get_cache_directory
from czsl_bench.utils.progress import DurationEstimator, format_bytes, format_duration, log

type Sources = Mapping[Split, FeatureSource]


def infer_feature_shapes(
    dataset: Dataset, backbone: Backbone, required: Collection[str], optional: Collection[str]
) -> Shapes:
    arrays = dataset.samples["train"].features
    available = backbone.image.list_feature_names() if arrays is None else arrays
    names = [*required, *(name for name in optional if name in available)]
    if arrays is None:
        return backbone.image.infer_shapes(names)
    if missing := set(names) - arrays.keys():
        raise BenchError(
            f"The method needs {format_items(missing)} features, which {dataset.name} lacks."
        )
    return {name: arrays[name].shape[1:] for name in names}


def open_sources(
    validated: ValidatedDataset,
    splits: Iterable[Split],
    backbone: Backbone,
    feature_names: Collection[str],
    augmentation: Augmentation = "none",
    view_count: int = 1,
    on_estimate: Callable[[float], None] = lambda seconds: None,
) -> Sources:
    """Extract whatever the store lacks. `on_estimate` receives the estimated seconds of that.

    With a changed image tower, or a `view_count` of 0, nothing is stored and the sources are live.
    """
    dataset, splits = validated.dataset, list(splits)
    if dataset.has_ready_features:
        if backbone.is_image_changed:
            raise BenchError(
                f"The method changes the image tower, but {dataset.name} has no images."
            )
        if augmentation != "none":
            raise BenchError(f"{dataset.name} has no images to augment. Add --set augment=none.")
        arrays = {split: dataset.samples[split].features or {} for split in splits}
        runtime = backbone.image.runtime
        return {s: ArraySource({n: arrays[s][n] for n in feature_names}, runtime) for s in splits}

    view_count = 0 if backbone.is_image_changed else view_count
    files = {split: dataset.image_files(split) for split in splits}
    image_sets = [
        ImageSet(files[split], validated.image_hashes[split], augmentation, index, view_count)
        for split in splits
        for index in range(view_count)
    ]
    views = _open_views(image_sets, backbone, feature_names, on_estimate) if image_sets else []
    return {
        split: EncoderSource(
            files[split],
            backbone,
            feature_names,
            augmentation,
            views[i * view_count :][:view_count],
        )
        for i, split in enumerate(splits)
    }


def _open_views(
    image_sets: Sequence[ImageSet],
    backbone: Backbone,
    feature_names: Collection[str],
    on_estimate: Callable[[float], None],
) -> list[ArraySource]:
    """State the disk space and the time of the whole extraction before it starts."""
    store = FeatureStore(backbone, list(feature_names))
    image_count, size = map(
        sum, zip(*map(store.count_missing, image_sets), strict=True), strict=False
    )
    if image_count:
        reserve_space(size, "the features")
        destination = f"{format_bytes(size)} in {get_cache_directory()}"
        log.info(f"Extracting features of {image_count:,} images: {destination}")
    estimator = DurationEstimator(image_count)

    def on_batch(batch_size: int) -> None:
        if seconds := estimator.advance(batch_size):
            log.info(f"Extraction will take about {format_duration(seconds)}")
            on_estimate(seconds)

    return [store.open_source(images, on_batch) for images in image_sets]


def select_fold_sources(fold: Fold, sources: Sources) -> Sources:
    """A source for each split of the fold whose images are all in `sources`."""

    def join_sources(origins: Mapping[Split, Indices]) -> FeatureSource:
        (first, indices), *others = origins.items()
        if not others and len(indices) == len(sources[first]):
            return sources[first]
        return ConcatSource([(sources[split], indices) for split, indices in origins.items()])

    return {s: join_sources(o) for s, o in fold.origins.items() if o.keys() <= sources.keys()}
