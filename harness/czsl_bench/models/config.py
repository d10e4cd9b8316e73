"""A method's typed settings. This module imports no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from czsl_bench.data.constants import Augmentation, Setting, Tuning
from czsl_bench.utils.errors import BenchError, make_unknown_name_error

T = TypeVar("T")
ScoringOnly = Annotated[T, "scoring only"]
"""Marks a key that only scoring may read. `rescore` may change it, and its values share a fit."""

Presets = Mapping[str, Mapping[str, Any]]
SearchSpace = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Situation:
    """What a preset may depend on."""

    benchmark: str | None
    setting: Setting
    prompts: bool
    """Names are read by the backbone's text tower, not as vectors."""
    backbone: str | None = None
    """Its registered name."""


@dataclass(frozen=True, kw_only=True)
class Needs:
    """The inputs of a method. It receives nothing that it does not declare here."""

    features: tuple[str, ...] = ("pooled",)
    """Their names, as `Features` lists them."""
    optional_features: tuple[str, ...] = ()
    """Provided if the backbone or the dataset has them. `Context.shapes` lists those that are."""
    unseen_pairs: bool = False
    """The names of the unseen pairs, while fitting. The leaderboard marks it."""
    test_images: bool = False
    """The unlabelled images to be scored, in `Model.adapt`. The leaderboard marks it."""
    max_candidates: int | None = None
    """For a method whose cost is superlinear in the candidates: a run with more is refused."""


class ImagePipeline(NamedTuple):
    """What a run does to the image tower and to the training images."""

    tune: Tuning = "frozen"
    augment: Augmentation = "none"
    stored_views: int = 0


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    search_space: ClassVar[SearchSpace] = {}
    """Values worth trying on validation, by key."""

    preset: str = "default"

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        """Values over the fields' defaults, by name. A benchmark's name is its default preset.

        A list in place of a value is searched on validation.
        """
        return {}

    def needs(self) -> Needs:
        return Needs()

    @property
    def image_pipeline(self) -> ImagePipeline:
        return ImagePipeline()

    def published_filter(self) -> str | None:
        """The feasibility filter of this preset's published open-world results, if they had one."""
        return None

    def fit_values(self) -> dict[str, Any]:
        """The values that decide the training. Runs that agree on them share a fit."""
        return self.model_dump(exclude={"preset", *self.list_scoring_keys()})

    def hide_scoring_keys(self) -> Self:
        """A copy for fitting, in which reading a `ScoringOnly` key is an error."""
        copy = self.model_copy()
        for key in self.list_scoring_keys():
            del copy.__dict__[key]
        return copy

    if not TYPE_CHECKING:  # Else mypy would accept any attribute.

        def __getattr__(self, name: str) -> Any:
            if name in self.list_scoring_keys():
                raise BenchError(
                    f"{type(self).__name__}.{name} is ScoringOnly, but was read from the "
                    "configuration that the model is fitted with. Read it from `self.config` while "
                    "scoring, or remove ScoringOnly."
                )
            return super().__getattr__(name)

    @classmethod
    def list_scoring_keys(cls) -> list[str]:
        return [key for key, field in cls.model_fields.items() if "scoring only" in field.metadata]

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        for key in values:
            if key not in cls.model_fields:
                raise make_unknown_name_error("key", key, cls.model_fields)
        try:
            return cls(**values)
        except ValidationError as error:
            detail = error.errors()[0]
            subject = f"{detail['loc'][0]}={detail['input']}" if detail["loc"] else "these values"
            reason = detail["msg"].removeprefix("Value error, ")
            raise BenchError(f"Cannot use {subject}: {reason}.") from None


class SearchedConfig(Config):
    """For methods cheap enough that every run tries the whole `search_space`."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        return {"default": cls.search_space}


class TrainingConfig(Config):
    """For methods that train by gradient steps."""

    epochs: int = Field(20, ge=1)
    patience: int = Field(5, ge=0)
    """Stop after this many epochs without a better validation result; 0 never stops early."""
    batch_size: int = Field(128, ge=1)
    lr: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    schedule: Literal["constant", "one-cycle", "halving"] = "constant"
    """`one-cycle` peaks at `lr`; `halving` halves it every five epochs."""
    milestones: tuple[int, ...] = ()
    """The epochs after which a `constant` rate is multiplied by `decay`."""
    decay: float = Field(0.5, gt=0, le=1)
    accumulate: int = Field(1, ge=1)
    """Accumulate the gradients of this many parts of each batch, to save memory."""
    tune: Tuning = "frozen"
    backbone_lr: float | None = Field(None, gt=0)
    """By default `lr` for adapters, and 1e-5 for the whole image tower."""
    augment: Augmentation = "none"
    stored_views: int = Field(0, ge=0, le=100)
    """The augmented views of each image to cache for a frozen tower. With 0, each step is live."""

    @property
    def image_pipeline(self) -> ImagePipeline:
        return ImagePipeline(self.tune, self.augment, self.stored_views)
