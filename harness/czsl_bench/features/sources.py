"""Batches of features. A method cannot tell stored features from those of a live encoder."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from czsl_bench.backbones.backbone import Backbone
from czsl_bench.backbones.towers import Features, ImageTower
from czsl_bench.data.constants import Augmentation
from czsl_bench.data.dataset import Indices
from czsl_bench.utils.runtime import Runtime

PIXELS = "pixels"
Inputs = Mapping[str, Tensor]
"""Either float32 features on the device, or uint8 `PIXELS` [B, H, W, 3] that are yet to encode."""

_ENCODER_BATCH_SIZE, _UPLOAD_BATCH_SIZE = 64, 1024


def encode_inputs(inputs: Inputs, tower: ImageTower, names: Collection[str]) -> Features:
    """Encode any pixels as one batch."""
    if PIXELS not in inputs:
        return inputs
    pixels = inputs[PIXELS].to(tower.runtime.device, non_blocking=True)
    return {name: x.float() for name, x in tower.encode(pixels, names).items()}


def concatenate_batches(batches: Sequence[Features]) -> Features:
    return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}


class FeatureSource(ABC):
    """The features of a split's images, without their labels."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def load(self, indices: Indices, seed: int) -> Inputs:
        """Read the inputs of these images. `seed` decides their augmentation."""

    @property
    def is_live(self) -> bool:
        """Whether `load` returns pixels. If so, it may run in a worker process."""
        return False

    def draw_seed(self) -> int:
        return 0

    def encode(self, inputs: Inputs) -> Features:
        return inputs

    def take(self, indices: Indices) -> Features:
        """The features of any number of images, as float32 on the device."""
        inputs = self.load(indices, self.draw_seed())
        if PIXELS not in inputs:
            return inputs
        chunks = inputs[PIXELS].split(_ENCODER_BATCH_SIZE)
        return concatenate_batches([self.encode({PIXELS: chunk}) for chunk in chunks])

    def blocks(self, size: int) -> Iterator[Features]:
        """The features of every image in order, `size` at a time."""
        return map(self.take, self.split_indices(size))

    def split_indices(self, size: int) -> list[Indices]:
        return np.split(np.arange(len(self)), range(size, len(self), size))


class ArraySource(FeatureSource):
    """Streams rows of arrays or memory maps. They move to a GPU on first use if they fit easily."""

    def __init__(
        self,
        arrays: Mapping[str, NDArray[Any]],
        runtime: Runtime,
        row_indices: Mapping[str, Indices] | None = None,
        view_count: int = 1,
    ) -> None:
        """`view_count` sources of this size must fit together. With 0, nothing is uploaded."""
        self._arrays, self._runtime = arrays, runtime
        self._row_indices = row_indices or {name: np.arange(len(x)) for name, x in arrays.items()}
        self._may_upload = runtime.is_cuda and view_count > 0
        self._upload_bytes = view_count * len(self) * sum(x[:1].nbytes for x in arrays.values())
        self._uploaded: TensorSource | None = None

    def __len__(self) -> int:
        return len(next(iter(self._row_indices.values())))

    def load(self, indices: Indices, seed: int) -> Inputs:
        if self._may_upload:
            self._may_upload = False
            if self._runtime.has_memory_for(self._upload_bytes):
                batches = list(map(self._send_rows, self.split_indices(_UPLOAD_BATCH_SIZE)))
                self._uploaded = TensorSource(concatenate_batches(batches), self._runtime)
        if self._uploaded is not None:
            return self._uploaded.load(indices, seed)
        return {name: x.float() for name, x in self._send_rows(indices).items()}

    def _send_rows(self, indices: Indices) -> Features:
        rows, send = self._row_indices, self._runtime.send
        return {name: send(array[rows[name][indices]]) for name, array in self._arrays.items()}


class TensorSource(FeatureSource):
    """Features that are on the device."""

    def __init__(self, tensors: Features, runtime: Runtime) -> None:
        self._tensors, self._runtime = tensors, runtime

    def __len__(self) -> int:
        return len(next(iter(self._tensors.values())))

    def load(self, indices: Indices, seed: int) -> Inputs:
        index = self._runtime.send(indices)
        return {name: x[index].float() for name, x in self._tensors.items()}


class EncoderSource(FeatureSource):
    """Image files. Their stored views serve for as long as the image tower is unchanged."""

    def __init__(
        self,
        files: Sequence[str],
        backbone: Backbone,
        feature_names: Collection[str],
        augmentation: Augmentation = "none",
        stored_views: Sequence[FeatureSource] = (),
    ) -> None:
        self._files, self._backbone, self._feature_names = files, backbone, feature_names
        self._augmentation, self._stored_views = augmentation, stored_views

    def __len__(self) -> int:
        return len(self._files)

    @property
    def is_live(self) -> bool:
        return not self._stored_views or self._backbone.is_image_changed

    def draw_seed(self) -> int:
        return 0 if self._augmentation == "none" else int(torch.randint(1 << 62, ()))

    def load(self, indices: Indices, seed: int) -> Inputs:
        if not self.is_live:  # Each image of a view has its own crop, so one view serves a batch.
            return self._stored_views[seed % len(self._stored_views)].load(indices, seed)
        files, seeds = [self._files[index] for index in indices], range(seed, seed + len(indices))
        preprocessing = self._backbone.image.preprocessing
        (pixels,) = preprocessing.batches(files, len(files), self._augmentation, seeds=seeds)
        return {PIXELS: torch.from_numpy(pixels)}

    def encode(self, inputs: Inputs) -> Features:
        return encode_inputs(inputs, self._backbone.image, self._feature_names)


class ConcatSource(FeatureSource):
    """Selected images of one or more sources, which share their encoder and augmentation."""

    def __init__(self, parts: Sequence[tuple[FeatureSource, Indices]]) -> None:
        self._sources = [source for source, _ in parts]
        self._indices = np.concatenate([indices for _, indices in parts])
        self._owners = np.repeat(np.arange(len(parts)), [len(indices) for _, indices in parts])

    def __len__(self) -> int:
        return len(self._indices)

    @property
    def is_live(self) -> bool:
        return self._sources[0].is_live

    def draw_seed(self) -> int:
        return self._sources[0].draw_seed()

    def load(self, indices: Indices, seed: int) -> Inputs:
        owners, indices = self._owners[indices], self._indices[indices]
        parts = [
            self._sources[owner].load(indices[owners == owner], seed + owner * len(indices))
            for owner in np.unique(owners).tolist()
        ]
        if len(parts) == 1:
            return parts[0]
        order = torch.from_numpy(owners.argsort(kind="stable").argsort())
        return {name: x[order] for name, x in concatenate_batches(parts).items()}

    def encode(self, inputs: Inputs) -> Features:
        return self._sources[0].encode(inputs)
