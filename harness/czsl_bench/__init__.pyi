from .audit.report import check_dataset as check_dataset
from .backbones.backbone import Backbone as Backbone, load_backbone as load_backbone
from .backbones.towers import (
    Features as Features,
    ImageTower as ImageTower,
    Prompt as Prompt,
    PromptEncoder as PromptEncoder,
    PromptOutput as PromptOutput,
    TextTower as TextTower,
)
from .cache.downloads import fetch as fetch
from .cache.entries import (
    CacheEntry as CacheEntry,
    clear_cache as clear_cache,
    list_cache as list_cache,
)
from .conformance.runner import check_method as check_method
from .data.constants import (
    CLASS_SETTINGS as CLASS_SETTINGS,
    SETTINGS as SETTINGS,
    SPLITS as SPLITS,
    Augmentation as Augmentation,
    Setting as Setting,
    Split as Split,
    Tuning as Tuning,
)
from .data.dataset import Dataset as Dataset, Samples as Samples, Vocabulary as Vocabulary
from .data.transforms import Preprocessing as Preprocessing
from .features.semantics import Semantics as Semantics, Vectors as Vectors, as_words as as_words
from .features.sources import FeatureSource as FeatureSource
from .inference.explanation import explain as explain
from .inference.predictor import Predictor as Predictor
from .inference.retrieval import retrieve as retrieve
from .inference.transfer import transfer as transfer
from .models.batch import Batch as Batch, Examples as Examples
from .models.config import (
    Config as Config,
    Needs as Needs,
    Presets as Presets,
    ScoringOnly as ScoringOnly,
    SearchedConfig as SearchedConfig,
    SearchSpace as SearchSpace,
    Situation as Situation,
    TrainingConfig as TrainingConfig,
)
from .models.context import Context as Context, Pairs as Pairs
from .models.model import (
    Explanation as Explanation,
    Model as Model,
    OptimizerStep as OptimizerStep,
    Terms as Terms,
    TrainedModel as TrainedModel,
)
from .plugins.hookspecs import API_VERSION as API_VERSION, hookimpl as hookimpl
from .plugins.registry import load_dataset as load_dataset, load_plugin as load_plugin
from .plugins.specs import (
    Archive as Archive,
    BackboneSpec as BackboneSpec,
    CommandSpec as CommandSpec,
    DatasetSpec as DatasetSpec,
    Download as Download,
    MethodSpec as MethodSpec,
    SemanticsSpec as SemanticsSpec,
)
from .results.frames import list_results as list_results, load_record as load_record
from .results.operations import (
    compare_results as compare_results,
    delete_results as delete_results,
    export_results as export_results,
    import_results as import_results,
)
from .results.record import Record as Record
from .runs.experiment import run as run
from .runs.external_scores import record_scores as record_scores
from .runs.hyperparameter_search import tune as tune
from .runs.reproduction import repeat_run as repeat_run
from .runs.rescore import rescore as rescore
from .runs.score_matrices import evaluate as evaluate
from .sweeps.runner import SweepError as SweepError, plan_sweep as plan_sweep, sweep as sweep
from .utils.errors import BenchError as BenchError
from .utils.runtime import Runtime as Runtime
