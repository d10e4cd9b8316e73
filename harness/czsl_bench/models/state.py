"""A model's state: its own tensors, and every tensor of the backbone that it has ever changed."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from czsl_bench.models.model import Model
from czsl_bench.utils.errors import BenchError, format_items

type State = Mapping[str, Tensor]

_BACKBONE_PREFIX = "backbone/"


def list_tensors(model: Model[Any]) -> dict[str, Tensor]:
    """The model's `state_dict`, followed by the backbone's. A tensor may have several names."""
    backbone_tensors = model.context.backbone.state_dict(prefix=_BACKBONE_PREFIX, keep_vars=True)
    return model.state_dict(keep_vars=True) | backbone_tensors


def copy_state(model: Model[Any]) -> State:
    model.context.backbone.track_changes()
    tensors = _select_state_tensors(model, list_tensors(model))
    return {name: x.detach().to("cpu", copy=True).contiguous() for name, x in tensors.items()}


@torch.no_grad()
def load_state(model: Model[Any], state: State) -> None:
    """A backbone tensor that was first trained after `state` was copied gets its original value."""
    backbone, tensors = model.context.backbone, list_tensors(model)
    provided = {tensors[name] for name in state.keys() & tensors.keys()}
    backbone.track_trainable(provided)
    originals = {x: y for x, y in backbone.get_changed_tensors().items() if y is not None}
    missing = {n for n, x in _select_state_tensors(model, tensors).items() if x not in provided}
    mismatched = [n for n in missing if tensors[n] not in originals] + [*state.keys() - tensors]
    problem = f"The saved state no longer fits the code of {type(model).__name__}"
    if mismatched:
        raise BenchError(
            f"{problem}. Missing or unexpected: {format_items(sorted(mismatched))}. A method that "
            "adds modules, or writes to the backbone's weights, must do so from `__init__` on."
        )
    for name in missing:
        tensors[name].copy_(originals[tensors[name]])
    for name, buffer in list(model.named_buffers()):
        if name in state and buffer.shape != state[name].shape:  # A fit may size its buffers.
            owner, _, attribute = name.rpartition(".")
            setattr(model.get_submodule(owner), attribute, state[name].to(buffer, copy=True))
    try:
        model.load_state_dict(state, strict=False)
        for name in (name for name in state if name.startswith(_BACKBONE_PREFIX)):
            tensors[name].copy_(state[name])
    except RuntimeError as error:
        raise BenchError(f"{problem}: {error}") from None
    if any(x in provided for name, x in tensors.items() if name.startswith(_BACKBONE_PREFIX)):
        backbone.track_changes()


def _select_state_tensors(model: Model[Any], tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The model's own tensors under all their names, and the backbone's changed ones once."""
    of_backbone = {x for name, x in tensors.items() if name.startswith(_BACKBONE_PREFIX)}
    changed = model.context.backbone.get_changed_tensors()
    first_names = {x: name for name, x in reversed(list(tensors.items())) if x in changed}
    return {n: x for n, x in tensors.items() if x not in of_backbone or first_names.get(x) == n}
