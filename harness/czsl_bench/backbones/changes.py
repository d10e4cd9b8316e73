"""Measures what a method does to a tower, whenever and however it does it."""

from collections.abc import Container, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

type Slot = tuple[nn.Module, str]
"""A parameter or buffer as its owner and name, which survive wrapping and a change of device."""


class ChangeTracker:
    """Compares a tower with its state at `rebase`. A change stays recorded if it is undone."""

    def __init__(self, tower: nn.Module) -> None:
        self.tower = tower
        self._pretrained = set(_list_tensors(tower))
        self._changed: set[Slot] = set()
        self._has_new_modules = self._has_new_attributes = False
        self.rebase()

    @property
    def is_changed(self) -> bool:
        return bool(self._changed) or self._has_new_modules or self._has_new_attributes

    @property
    def tuning(self) -> str:
        """`full` or `partial` if pretrained weights changed; else `adapters` if code was added."""
        weights = {(owner, name) for owner, name in self._pretrained if name not in owner._buffers}
        if weights & self._changed:
            return "full" if weights <= self._changed else "partial"
        if self._has_new_modules or self._changed - self._pretrained:
            return "adapters"
        return "modified" if self.is_changed else "frozen"

    def rebase(self) -> None:
        """Take the tower's present state as the baseline, as after a cast of its weights."""
        tensors = {s: t for s, t in _list_tensors(self.tower).items() if s not in self._changed}
        self._structure = _describe_structure(self.tower)
        self._baseline = {s: (t, t._version, _compute_checksum(t)) for s, t in tensors.items()}
        self._frozen = {s: t for s, t in tensors.items() if isinstance(t, nn.Parameter)}
        self._originals = {s: t.clone() for s, t in tensors.items() if s not in self._frozen}

    def track_trainable(self, trained: Container[Tensor] = frozenset()) -> None:
        """Record newly unfrozen parameters, and the `trained` ones, before they are updated."""
        for slot in [s for s, x in self._frozen.items() if x.requires_grad or x in trained]:
            parameter = self._frozen.pop(slot)
            if _compute_checksum(parameter) == self._baseline[slot][2]:
                self._originals[slot] = parameter.detach().to("cpu", copy=True)
            if parameter.element_size() < 4:  # Small updates would vanish in half precision.
                parameter.grad, parameter.data = None, parameter.data.float()
            self._changed.add(slot)

    def track_changes(self, read_all: bool = False) -> None:
        """With `read_all`, also find writes through `.data`, which leave `_version` as it is."""
        self._has_new_modules |= _describe_structure(self.tower) != self._structure
        for slot, tensor in _list_tensors(self.tower).items():
            if slot not in self._baseline or tensor.requires_grad:
                self._changed.add(slot)
            elif slot not in self._changed:
                original, version, checksum = self._baseline[slot]
                is_suspect = tensor is not original or tensor._version != version
                # Batch normalisation updates its buffers without a new version.
                is_suspect |= slot[0].training and slot not in self._frozen
                if (read_all or is_suspect) and _compute_checksum(tensor) != checksum:
                    self._changed.add(slot)

    @contextmanager
    def track_attributes(self) -> Iterator[None]:
        """Record assignments in the block to plain attributes, such as a pooling type."""
        before = {module: dict(vars(module)) for module in self.tower.modules()}
        yield
        self._has_new_attributes |= any(
            attributes.get(name) is not value
            for module, attributes in before.items()
            for name, value in vars(module).items()
            if name != "training" and not isinstance(value, Tensor)
        )

    def get_changed_tensors(self) -> dict[Tensor, Tensor | None]:
        """Each changed tensor, with its value before training where that is known."""
        tensors = _list_tensors(self.tower) if self._changed else {}
        return {tensors[slot]: self._originals.get(slot) for slot in self._changed & tensors.keys()}


def _list_tensors(tower: nn.Module) -> dict[Slot, Tensor]:
    return {
        (module, name): tensor
        for module in tower.modules()
        for name, tensor in (module._parameters | module._buffers).items()
        if tensor is not None and name not in module._non_persistent_buffers_set
    }


def _describe_structure(tower: nn.Module) -> list[tuple[nn.Module, int, int]]:
    return [(m, len(m._forward_pre_hooks), len(m._forward_hooks)) for m in tower.modules()]


def _compute_checksum(tensor: Tensor) -> int:
    """The wrapping sum of its 64-bit words: exact on any device, and as fast as reading them."""
    data = tensor.detach().reshape(-1).view(torch.uint8)
    is_aligned = len(data) % 8 == 0 and data.storage_offset() % 8 == 0
    return int((data.view(torch.int64) if is_aligned else data).sum())
