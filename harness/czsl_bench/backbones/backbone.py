"""A backbone: its towers, its identity, and the changes that a method has made to it."""

import hashlib
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from copy import deepcopy
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn

from czsl_bench.backbones.changes import ChangeTracker
from czsl_bench.backbones.towers import Features, ImageTower, TextTower
from czsl_bench.plugins.code_hash import hash_code
from czsl_bench.plugins.registry import get_registry
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import compute_fingerprint
from czsl_bench.utils.runtime import Runtime

READY = "ready-features"
"""The backbone name of a run whose dataset provides the features."""


class Backbone(nn.Module):
    """Frozen towers in evaluation mode, until a method changes them."""

    def __init__(
        self, image: ImageTower, text: TextTower | None = None, *, copy: bool = True
    ) -> None:
        """A run casts and may train its towers, so it gets a copy of the caller's.

        Pass `copy=False` for towers that nothing else refers to.
        """
        super().__init__()
        if copy and not any(map(_has_closures, filter(None, (image, text)))):
            with suppress(TypeError, RuntimeError):  # It holds a lock or a graph, for example.
                image, text = deepcopy((image, text))
        self.image, self.text = image, text
        self.eval().requires_grad_(False)
        self.name, self.is_prepared = "a backbone", False
        self.fingerprint = _hash_weights(self)
        self.code_hashes: dict[str, str] = {}
        self.references: dict[str, Any] = {}
        """The unchanged image tower's features of the reference image, once computed."""
        self.trackers = [ChangeTracker(tower) for tower in self.children()]

    @property
    def code_hash(self) -> str | None:
        """The hash that a record has. None for ready features, which no code encodes."""
        return compute_fingerprint(self.code_hashes) if self.code_hashes else None

    @property
    def is_changed(self) -> bool:
        """If true, no other model may use this backbone."""
        return any(tracker.is_changed for tracker in self.trackers)

    @property
    def is_image_changed(self) -> bool:
        """If true, stored features do not apply."""
        return self.trackers[0].is_changed

    @property
    def tuning(self) -> str:
        """The image tower's tuning, followed by the text tower's unless that is frozen."""
        image, *text = (tracker.tuning for tracker in self.trackers)
        return " + text ".join([image, *(tuning for tuning in text if tuning != "frozen")])

    def track_trainable(self, trained: Container[Tensor] = frozenset()) -> None:
        for tracker in self.trackers:
            tracker.track_trainable(trained)

    def track_changes(self, read_all: bool = False) -> None:
        for tracker in self.trackers:
            tracker.track_trainable()
            tracker.track_changes(read_all)

    def get_changed_tensors(self) -> dict[Tensor, Tensor | None]:
        return {k: v for tracker in self.trackers for k, v in tracker.get_changed_tensors().items()}

    @contextmanager
    def track_attributes(self) -> Iterator[None]:
        with ExitStack() as stack:
            for tracker in self.trackers:
                stack.enter_context(tracker.track_attributes())
            yield

    @contextmanager
    def guard_frozen_attributes(self) -> Iterator[None]:
        """Raise if the block only reconfigures the image tower: no checkpoint restores that."""
        with self.trackers[0].track_attributes() if not self.is_image_changed else nullcontext():
            yield
            self.track_changes()
            has_other_changes = self.is_image_changed  # Attributes are compared on exit.
        if self.is_image_changed and not has_other_changes:
            raise BenchError(
                "Set the attributes of a frozen image tower in the model's `__init__`."
            )

    def prepare_for_runtime(self, runtime: Runtime) -> None:
        """Record a new model's changes, and then optimise the towers for `runtime`."""
        for tracker, tower in zip(self.trackers, (self.image, self.text), strict=False):
            tracker.track_changes(read_all=True)
            if tower is not None and not (self.is_prepared and tower.runtime == runtime):
                tower.prepare_for_runtime(runtime)
                tracker.rebase()
                self.references.clear()
        self.is_prepared = True


class _MissingTower(ImageTower):
    def forward(self, images: Tensor) -> Features:
        raise BenchError("A dataset of ready features has no images to encode.")

    def wrap_blocks(self, wrap: Callable[[nn.Module], nn.Module]) -> nn.ModuleList:
        raise BenchError("The method changes the image tower, but the dataset has no images.")


def load_backbone(name: str) -> Backbone:
    """Create a registered backbone, on the CPU. It draws no random number from the caller."""
    if name == READY:
        backbone = Backbone(_MissingTower())
    else:
        spec = get_registry().backbones.find(name)
        with torch.random.fork_rng(devices=[]):
            backbone = spec.create()
        module_types = dict.fromkeys(map(type, backbone.modules()))
        backbone.code_hashes = hash_code(spec, *module_types)
    backbone.name = name
    return backbone


def _has_closures(tower: nn.Module) -> bool:
    """In a copy, a hook or a closure would still refer to the original modules."""
    return any(
        module._forward_hooks
        or module._forward_pre_hooks
        or any(isinstance(v, FunctionType) and v.__closure__ for v in vars(module).values())
        for module in tower.modules()
    )


def _hash_weights(module: nn.Module) -> str:
    def hash_tensor(tensor: Tensor) -> str:
        return hashlib.sha256(tensor.reshape(-1).view(torch.uint8).numpy().data).hexdigest()

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return compute_fingerprint(list(pool.map(hash_tensor, module.state_dict().values())))
