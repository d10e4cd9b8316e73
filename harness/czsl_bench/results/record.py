"""The record of a run: its configuration, data and results, and the command that repeats it."""

from typing import Annotated, Any, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, InstanceOf

from czsl_bench.data.constants import Setting, Split
from czsl_bench.data.settings import get_setting
from czsl_bench.protocol.bootstrap import compute_interval, hash_images, resample_metric
from czsl_bench.protocol.breakdown import Accuracy, find_extreme_accuracies
from czsl_bench.protocol.digest import Digest
from czsl_bench.protocol.metrics import PROTOCOL_VERSION, compute_curve, compute_metrics
from czsl_bench.results.redaction import redact_command, redact_paths, redact_run_config
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import compute_fingerprint

FORMAT = 2
MAX_SEED = 2**32 - 1

NonNegative = Annotated[float, Field(ge=0, lt=1e30)]


def check_seed(seed: int) -> None:
    if not 0 <= seed <= MAX_SEED:
        raise BenchError(f"The seed must be from 0 to {MAX_SEED}, not {seed}.")


class _FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class MethodInfo(_FrozenModel):
    name: str
    version: str
    source_hash: str
    summary: str
    citation: str
    variant: str | None
    """The parts of the published method that this run lacks."""
    departures: tuple[str, ...] = ()
    outside: bool = False
    """The scores were passed to `evaluate`. The other fields are as their author states them."""


class DatasetInfo(_FrozenModel):
    name: str
    source: str
    """The registered name or the absolute path that opens it again."""
    fingerprint: str
    """A hash of the pair lists and the labelled samples."""
    contents: dict[Split, str]
    """A hash of the images of each split that was read."""
    benchmark: str | None
    blemishes: tuple[str, ...]
    """Warnings about this copy: the faults that did not prevent the run."""
    generated: bool


class BackboneInfo(_FrozenModel):
    name: str
    weights: str
    """Identifies the weights. For precomputed features, it hashes those of the training split."""
    code_hash: str | None = None
    """None for ready features, outside scores and format 1."""
    preprocessing: dict[str, Any]
    stand_in: bool


class SourceInfo(_FrozenModel):
    name: str
    fingerprint: str


class Transfer(_FrozenModel):
    """Describes a model's evaluation on a dataset other than its training dataset."""

    trained_on: str
    fingerprint: str
    attrs: tuple[str, ...]
    objs: tuple[str, ...]
    """The primitives that both datasets have. The digest lists their images, which were kept."""
    images: tuple[int, int]
    """The number of images kept, and the total."""


class SearchBudget(_FrozenModel):
    """The cost of the `tune` search that found a configuration."""

    space: dict[str, list[Any]]
    trials: int
    pruned: int
    epochs: int
    """The total over all trials."""


class Experiment(_FrozenModel):
    """Everything that determines a run's result, except the seed. It is known before the run."""

    method: MethodInfo
    config: dict[str, Any]
    """A key that was searched has the list of its values."""
    changes: dict[str, Any]
    """Where `config` differs from the method's default for this dataset and setting."""
    dataset: DatasetInfo
    backbone: BackboneInfo
    precision: str
    semantics: tuple[SourceInfo, ...]
    descriptions: SourceInfo | None = None
    feasibility: SourceInfo | None
    setting: Setting
    top_k: int = Field(ge=1, le=1_000_000)
    split: Split
    """The split that is reported: `val` for a run that never read `test`."""
    tag: str | None
    selected_by: str | None = None
    """For a rescored run, the key of the experiment that trained the model and chose its epoch."""
    transfer: Transfer | None = None
    protocol_version: int = PROTOCOL_VERSION
    harness_hash: str | None = None
    """Of the harness's numerical code. None for outside scores and format 1."""

    @property
    def key(self) -> str:
        """Runs are averaged only if they have the same key."""
        excluded: dict[str, Any] = {
            "changes": True,
            "method": {"summary", "citation", "departures"},
            "dataset": {"name", "source", "blemishes"},
            "semantics": {"__all__": {"name"}},
            "descriptions": {"name"},
            "feasibility": {"name"},
            "transfer": {"trained_on"},
        }
        if self.harness_hash is None:  # The keys of format 1 stay valid.
            excluded |= {"harness_hash": True, "backbone": {"code_hash"}}
        return compute_fingerprint(redact_paths(self.model_dump(mode="json", exclude=excluded)))

    @property
    def benchmark_key(self) -> str:
        """Runs share a results table only if they have the same `benchmark_key`."""
        origin = self.transfer and self.transfer.fingerprint
        protocol = self.setting, self.top_k, self.protocol_version
        return compute_fingerprint(self.dataset.fingerprint, origin, protocol)

    @property
    def ranked_by(self) -> str:
        return get_setting(self.setting).get_ranking_metric(self.top_k)

    def compute_run_id(self, seed: int) -> str:
        return compute_fingerprint(self.key, seed)[:12]


class Evaluation(_FrozenModel):
    metrics: dict[str, float]
    interval: tuple[float, float]
    """The 95% bootstrap interval of the ranking metric."""
    curve: list[tuple[float, float]]
    """Unseen and seen accuracy at each of the standard biases."""
    extremes: dict[str, list[Accuracy]]
    images: str
    """A hash of the images' ids and labels."""
    resamples: bytes = Field(b"", repr=False)
    """The ranking metric of each bootstrap resample, as float32."""

    @classmethod
    def from_digest(cls, digest: Digest, bias: float) -> Evaluation:
        resamples = resample_metric(digest, bias)
        return cls(
            metrics=compute_metrics(digest, bias),
            interval=compute_interval(resamples),
            curve=compute_curve(digest),
            extremes=find_extreme_accuracies(digest, bias),
            images=hash_images(digest),
            resamples=resamples.astype("<f4").tobytes(),
        )


class Trial(_FrozenModel):
    values: dict[str, Any]
    score: float
    """The ranking metric on the validation split."""
    images: int
    """The number of images scored. A large search begins on a sample."""


class Epoch(_FrozenModel):
    epoch: int
    loss: dict[str, float]
    val: dict[str, float]


class Fit(_FrozenModel):
    """How the model was trained and selected. A rescored run inherits it."""

    tuning: str
    """Measured from the model, as `Backbone.tuning`. Format 1 has `tuned` for a method's own."""
    features: str
    """The training features: `cached`, encoded `live`, or `augmented` (live or stored)."""
    prompt_rule: str | None = None
    read_unseen_pairs: bool = False
    read_test_images: bool = False
    trials: tuple[Trial, ...] = ()
    chosen: dict[str, Any] = {}
    """The value of each key that was searched."""
    history: tuple[Epoch, ...] = ()
    best_epoch: int | None = None
    refitted: bool = False
    """For the test, the model was fitted again with the validation classes."""

    @property
    def has_model_per_split(self) -> bool:
        return self.refitted or self.read_test_images


class Cost(_FrozenModel):
    seconds: NonNegative = 0
    peak_memory_mb: NonNegative = 0
    peak_gpu_memory_mb: NonNegative | None = None

    def add(self, other: Cost) -> Cost:
        gpu_peaks = [peak for peak in (self.peak_gpu_memory_mb, other.peak_gpu_memory_mb) if peak]
        return Cost(
            seconds=self.seconds + other.seconds,
            peak_memory_mb=max(self.peak_memory_mb, other.peak_memory_mb),
            peak_gpu_memory_mb=max(gpu_peaks, default=None),
        )


class Size(_FrozenModel):
    """A model's size, and its cost for one image against all of the run's candidates."""

    parameters: NonNegative
    flops: NonNegative
    milliseconds: NonNegative


class Summary(_FrozenModel):
    """A record without its digests."""

    format: int = FORMAT
    id: str
    experiment: Experiment
    seed: int = Field(ge=0, le=MAX_SEED)
    fit: Fit
    bias: float = Field(allow_inf_nan=False)
    feasibility_threshold: float | None = None
    evaluations: dict[Split, Evaluation]
    rescored_from: str | None = None
    tuned_by: SearchBudget | None = None
    run_config: dict[str, Any] | None = None
    """The `RunConfig` that repeats it. None if it did not come from `run`, or for format 1."""
    command: str
    finished: AwareDatetime
    hardware: str
    libraries: dict[str, str]
    stages: dict[str, Cost]
    sizes: dict[str, Size] = {}
    """The sizes of the `method` alone and of its `backbone`'s image tower."""

    @property
    def evaluation(self) -> Evaluation:
        return self.evaluations[self.experiment.split]

    def public(self) -> Self:
        """Return a copy with local paths redacted. The id is unchanged."""
        experiment = self.experiment.model_dump()
        if redact_paths(source := self.experiment.dataset.source) != source or source[:1] == "/":
            experiment["dataset"]["source"] = self.experiment.dataset.name
        fit = redact_paths(self.fit.model_dump(exclude={"history"}))
        updates = {
            "experiment": Experiment(**redact_paths(experiment)),
            "fit": Fit(**fit, history=self.fit.history),
            "tuned_by": self.tuned_by and SearchBudget(**redact_paths(self.tuned_by.model_dump())),
            "run_config": self.run_config and redact_run_config(self.run_config),
            "command": redact_command(self.command),
        }
        return self.model_copy(update=updates)

    def as_json(self) -> dict[str, Any]:
        """Return all fields except the bootstrap resamples, which the digests determine."""
        return self.model_dump(mode="json", exclude={"evaluations": {"__all__": {"resamples"}}})


class Record(Summary):
    digests: dict[Split, InstanceOf[Digest]] = Field(exclude=True, repr=False)
