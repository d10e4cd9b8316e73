"""A model as one safetensors file with versioned JSON metadata. Loading runs no code from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from czsl_bench.backbones.backbone import Backbone, load_backbone
from czsl_bench.data.constants import Setting
from czsl_bench.data.dataset import Indices, Vocabulary
from czsl_bench.data.settings import get_setting
from czsl_bench.features.descriptions import Descriptions
from czsl_bench.features.semantics import NameVectors
from czsl_bench.models.context import Context, Pairs
from czsl_bench.models.model import Model
from czsl_bench.models.state import State, load_state
from czsl_bench.plugins.registry import get_registry
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.runtime import Runtime

FORMAT = 2
_METADATA_KEY = "czsl-bench"


class CheckpointMetadata(BaseModel, frozen=True):
    format: int = FORMAT
    method: str
    config: dict[str, Any]
    backbone: str
    backbone_weights: str
    shapes: dict[str, tuple[int, ...]]
    attrs: tuple[str, ...]
    objs: tuple[str, ...]
    semantics: tuple[tuple[str, str], ...]
    """The name and the fingerprint of each source."""
    from_images: bool = True
    """False for a dataset of ready features."""
    setting: Setting = "cw"
    bias: float = 0.0
    """For unseen candidates: the one with the best harmonic mean on validation."""
    code: dict[str, str] = {}
    """The hash of each module and the version of each library. Format 1 has none."""
    precision: str = "float32"
    """That of the reference arrays."""


@dataclass(frozen=True)
class Checkpoint:
    metadata: CheckpointMetadata
    arrays: Mapping[str, NDArray[Any]]
    """The `seen` pairs; the `unseen` ones if the fit read them; the unseen `candidates` that were
    scored, after any filter; that filter's `feasibility` scores; any `descriptions`; and the
    `reference.` input with its scores."""
    semantics: tuple[NameVectors, ...]
    state: State = field(default_factory=dict)
    validation_state: State = field(default_factory=dict)
    """That of the model that scored validation, if another was refitted or adapted for the test."""

    @property
    def candidate_groups(self) -> list[Indices]:
        """The seen and the unseen candidates that the run scored."""
        seen, setting = self.arrays["seen"], get_setting(self.metadata.setting)
        return [seen if setting.has_seen_candidates else seen[:0], self.arrays["candidates"]]

    def build_model(self, backbone: Backbone, runtime: Runtime, for_fit: bool = True) -> Model[Any]:
        """An unfitted model. It owns `backbone`, which it may change."""
        spec = get_registry().methods.find(self.metadata.method)
        vocabulary = Vocabulary(self.metadata.attrs, self.metadata.objs)
        unseen, sentences = self.arrays.get("unseen"), self.arrays.get("descriptions")
        context = Context(
            vocabulary,
            Pairs.from_ids(self.arrays["seen"], vocabulary, runtime),
            None if unseen is None else Pairs.from_ids(unseen, vocabulary, runtime),
            self.metadata.shapes,
            backbone.to(runtime.device),
            self.semantics,
            None
            if sentences is None
            else Descriptions.from_array(sentences, vocabulary).get_sentences,
        )
        config = spec.load_config().from_values(self.metadata.config)
        with backbone.track_attributes():
            model = spec.create(config.hide_scoring_keys() if for_fit else config, context)
        backbone.to(runtime.device).prepare_for_runtime(runtime)
        return model.to(runtime.device)

    def restore_model(self, runtime: Runtime) -> Model[Any]:
        backbone = load_backbone(name := self.metadata.backbone)
        if backbone.fingerprint != self.metadata.backbone_weights:
            raise BenchError(f"The weights of {name} are not those that this run was made with.")
        model = self.build_model(backbone, runtime, for_fit=False)
        load_state(model, self.state)
        return model.eval()

    def to_bytes(self) -> bytes:
        tensors = {f"model.{name}": tensor for name, tensor in self.state.items()}
        tensors |= {f"validation.{name}": tensor for name, tensor in self.validation_state.items()}
        tensors |= {
            f"arrays.{name}": torch.tensor(x).contiguous() for name, x in self.arrays.items()
        }
        for index, source in enumerate(self.semantics):
            tensors[f"attrs.{index}"] = torch.tensor(source.attrs)
            tensors[f"objs.{index}"] = torch.tensor(source.objs)
        return save(tensors, {_METADATA_KEY: self.metadata.model_dump_json()})

    @classmethod
    def from_file(cls, path: Path) -> Self:
        try:
            with safe_open(path, "pt") as file:
                text = (file.metadata() or {}).get(_METADATA_KEY, "")
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if _Version.model_validate_json(text).format > FORMAT:
                raise BenchError(f"{path} is from a newer czsl-bench. Upgrade to read it.")
            metadata = CheckpointMetadata.model_validate_json(text)
        except FileNotFoundError:
            raise BenchError(
                f"The checkpoint {path} is missing. Imported, outside and transferred runs "
                "have none."
            ) from None
        except (SafetensorError, ValidationError) as error:
            raise BenchError(f"{path} is damaged, or is no czsl-bench checkpoint.") from error

        def get_section(prefix: str) -> State:
            return {k.removeprefix(prefix): t for k, t in tensors.items() if k.startswith(prefix)}

        semantics = tuple(
            NameVectors(*source, tensors[f"attrs.{i}"].numpy(), tensors[f"objs.{i}"].numpy())
            for i, source in enumerate(metadata.semantics)
        )
        arrays = {name: tensor.numpy() for name, tensor in get_section("arrays.").items()}
        return cls(metadata, arrays, semantics, get_section("model."), get_section("validation."))


class _Version(BaseModel):
    format: int
