"""IMAX's settings and presets. `docs/imax.md` says how the defaults were chosen."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from czsl_bench import Needs, Presets, ScoringOnly, Situation, TrainingConfig

# Section 4.3: α, β, τ, and ε in the open world.
_PAPER = {
    "mit-states": (1e-5, 0.5, 0.1, 0.4),
    "ut-zappos": (5e-6, 0.7, 0.125, 0.65),
    "cgqa": (1e-4, 100.0, 0.01, 0.45),
}

# Overrides of `default`, selected on UT-Zappos validation data with a frozen ResNet-18.
_UT_ZAPPOS_RESNET18 = {"epochs": 6, "batch_size": 256, "weight_decay": 1e-3, "primitive_offset": 1}

# From the authors' code and its configuration files.
_RELEASED: dict[str, Any] = {
    "architecture": "released",
    "tau": 0.01,
    "beta": 1.0,
    "hidden": 2.0,
    "dropout": 0.2,
    "schedule": "halving",
    "weight_decay": 1e-5,
    "patience": 0,
}
_RELEASED_BY_BENCHMARK: dict[str, dict[str, Any]] = {
    "mit-states": {"lr": 1e-4, "batch_size": 16, "epochs": 10, "token_dropout": 0.3},
    "ut-zappos": {"lr": 5e-4, "batch_size": 32, "epochs": 30, "token_dropout": 0.3},
    "cgqa": {"lr": 3.125e-6, "batch_size": 4, "epochs": 15, "primitive_weight": 0.1},
}


class ImaxConfig(TrainingConfig):
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "lr": (5e-5, 3e-4, 1e-3, 3e-3),
        # Sections 4.3 and 4.8 disagree on these three. The values of both are included.
        "tau": (0.01, 0.0125, 0.025, 0.05, 0.1, 0.125),
        "beta": (0.3, 0.5, 0.7, 100.0),
        "alpha": (0.0, 1e-7, 5e-6, 1e-5, 1e-4, 1e-2),
        "epsilon": (0.25, 0.4, 0.45, 0.65),
        "dropout": (0.0, 0.2, 0.4),
    }

    architecture: Literal["paper", "released"] = "paper"
    tau: float = Field(0.05, gt=0)
    """τ, the temperature of Eq. 9–12, 20 and 24."""
    alpha: float = Field(0.0, ge=0)
    """α, the weight of APD in Eq. 25. Above 0, the fit reads the names of unseen pairs."""
    epsilon: float = Field(0.25, ge=0, le=1)
    """ε, the fraction of APD's label that goes to pairs with a common primitive (Eq. 22)."""
    beta: ScoringOnly[float] = Field(0.7, ge=0)
    """β, the weight of the real space in Eq. 26."""
    primitive_offset: ScoringOnly[float] = Field(0.0, ge=0)
    """Added to both cosines of Eq. 26's product. `released` has probabilities, and ignores it."""
    primitive_weight: float = Field(1.0, ge=0)
    """The weight of Eq. 9 and 10 in the loss."""
    hidden: float = Field(1.0, ge=0.1, le=16)
    """The MLPs' hidden width, as a multiple of D."""
    dropout: float = Field(0.0, ge=0, lt=1)
    token_dropout: float = Field(0.0, ge=0, lt=1)
    """Dropout rate of the primitives' soft tokens or word vectors."""

    pair_branch: bool = False
    """With prompts, also train and score the cosine of the global feature and the pair's prompt."""
    pair_tau: float = Field(0.01, gt=0)
    pair_weight: ScoringOnly[float] = Field(10.0, ge=0)

    # Table 5
    train_phase: bool = True
    score_phase: ScoringOnly[bool] = True
    # Table 6
    attr_agv: bool = True
    obj_agv: bool = True
    oga: bool = True
    # Table 7
    spatial: bool = True
    channel: bool = True
    # Table 9. Table 8 is `alpha` and `epsilon`.
    score_primitives: ScoringOnly[bool] = True
    score_composition: ScoringOnly[bool] = True
    score_complex: ScoringOnly[bool] = True

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        if situation.prompts:
            default: dict[str, Any] = {"lr": 3e-3, "tau": 0.05}
            paper_training = {"batch_size": 16, "epochs": 20, "patience": 5}
        else:
            default = {"lr": 1e-3, "tau": 0.025}
            paper_training = {"batch_size": 256, "epochs": 200, "patience": 20}
        default |= {"epochs": 12, "patience": 0, "schedule": "one-cycle", "dropout": 0.3}
        fallback = _RELEASED_BY_BENCHMARK["ut-zappos"]
        released = _RELEASED | _RELEASED_BY_BENCHMARK.get(situation.benchmark or "", fallback)
        presets = {"default": default, "released": released}
        for benchmark, (alpha, beta, tau, open_epsilon) in _PAPER.items():
            epsilon = open_epsilon if situation.setting == "ow" else 0.25
            weights = {"alpha": alpha, "beta": beta, "tau": tau, "epsilon": epsilon}
            presets[benchmark] = {"lr": 5e-5, **paper_training, **weights}
        presets["paper"] = presets.get(situation.benchmark or "", presets["ut-zappos"])
        if (situation.benchmark, situation.backbone) == ("ut-zappos", "resnet18"):
            presets["ut-zappos"] = default | _UT_ZAPPOS_RESNET18
        common = {"pair_branch": situation.prompts}
        return {name: common | values for name, values in presets.items()}

    def needs(self) -> Needs:
        return Needs(features=("pooled", "patches"), unseen_pairs=self.alpha > 0)

    def published_filter(self) -> str | None:
        return "glove" if self.preset == "released" else None  # The paper mentions none.

    def fit_values(self) -> dict[str, Any]:
        return super().fit_values() | ({} if self.alpha else {"epsilon": None})

    @model_validator(mode="after")
    def _check_switches(self) -> Self:
        has_real_term = self.beta and (self.score_primitives or self.score_composition)
        if not (has_real_term or self.score_complex or (self.pair_branch and self.pair_weight)):
            raise ValueError("they switch off every term of the score")
        if self.architecture == "released" and not (self.spatial and self.channel):
            raise ValueError("`spatial` and `channel` are parts of the paper's architecture only")
        return self
