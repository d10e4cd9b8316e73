"""Resolves a `RunConfig`'s names to plugins, and raises every error that shows without data."""

from collections.abc import Sequence
from pathlib import Path

from czsl_bench.data.constants import check_setting
from czsl_bench.data.settings import EvaluationSetting, get_setting
from czsl_bench.models.config import Config, Situation
from czsl_bench.models.search import Search
from czsl_bench.plugins.registry import get_registry
from czsl_bench.plugins.specs import MethodSpec, SemanticsSpec
from czsl_bench.results.record import check_seed
from czsl_bench.runs.config import RunConfig
from czsl_bench.utils.errors import BenchError

type Searches = list[tuple[Situation, Search]]


class ResolvedPlugins:
    def __init__(self, config: RunConfig) -> None:
        self.config, registry = config, get_registry()
        self.method = registry.methods.find(config.method)
        self.backbone = registry.backbones.find(config.backbone or self.method.backbone)
        self.settings = resolve_settings(self.method, config.settings, config.feasibility)
        self.uses_prompts = self._resolve_prompts()
        if config.descriptions and not self.method.descriptions:
            raise BenchError(f"{config.method} reads no descriptions. Leave out --descriptions.")
        check_seed(config.seed)
        self.dataset = registry.datasets.find(config.dataset)
        for setting in self.settings:
            check_setting(self.dataset.name, setting.name, self.dataset.settings)
        # A download is named after its benchmark, so its presets can be checked before it starts.
        benchmark = self.dataset.name if self.dataset.download else None
        self.expected_searches = self.resolve_searches(benchmark)
        self.semantics = self._find_semantics_specs()

    def resolve_searches(self, benchmark: str | None) -> Searches:
        config_class, config = self.method.load_config(), self.config
        situations = [
            Situation(benchmark, setting.name, self.uses_prompts, self.backbone.name)
            for setting in self.settings
        ]
        return [
            (situation, Search.resolve(config_class, situation, {**config.overrides, **variant}))
            for variant in config.variants
            for situation in situations
        ]

    def resolve_filter(self, searches: Searches) -> str | None:
        defaults = (get_default_filter(c.configs[0], s.benchmark, s.setting) for s, c in searches)
        return self.config.feasibility or next(filter(None, defaults), None)

    def resolve_semantics(self, dataset_defaults: Sequence[str] = ()) -> Sequence[str]:
        """The user's sources, else the dataset's, else the text tower's or a default one."""
        if self.uses_prompts or self.method.names in ("optional", "none"):
            return []
        defaults = [
            spec.name.replace(":BACKBONE", f":{self.backbone.name}")
            for spec in get_registry().semantics
            if spec.is_default and spec.name.endswith(":BACKBONE") == self.backbone.text_tower
        ]
        return list(dict.fromkeys(self.config.semantics)) or dataset_defaults or defaults[:1]

    def _resolve_prompts(self) -> bool:
        method, backbone, has_semantics = self.method, self.backbone, bool(self.config.semantics)
        if has_semantics and method.names in ("prompts", "optional", "none"):
            raise BenchError(f"{method.name} reads no vectors for names. Leave out --semantics.")
        if method.names == "prompts" and not backbone.text_tower:
            names = [spec.name for spec in get_registry().backbones if spec.text_tower]
            raise BenchError(
                f"{method.name} needs a text tower, and {backbone.name} has none. "
                f"Choose --backbone from: {', '.join(names)}."
            )
        return method.names not in ("vectors", "none") and backbone.text_tower and not has_semantics

    def _find_semantics_specs(self) -> list[SemanticsSpec]:
        specs = get_registry().semantics
        if self.settings[0].is_compositional:
            feasibility = self.resolve_filter(self.expected_searches)
            names = [*self.resolve_semantics(), *filter(None, [feasibility])]
        else:  # Any other name may be a source of the dataset.
            names = [spec.name for spec in specs if spec.name in self.config.semantics]
        files = [name for name in names if name.endswith(".npy")]
        for file in filter(None, [*files, self.config.descriptions]):
            if not Path(file).expanduser().is_file():
                raise BenchError(f"There is no file {file}.")
        return [specs.find(name) for name in names if name not in ("none", *files)]


def get_default_filter(config: Config, benchmark: str | None, setting: str) -> str | None:
    return config.published_filter() if benchmark and get_setting(setting).is_open else None


def resolve_settings(
    method: MethodSpec, names: Sequence[str], feasibility: str | None
) -> list[EvaluationSetting]:
    if not names or not set(names) <= set(method.settings):
        raise BenchError(f"{method.name} runs in the settings {', '.join(method.settings)}.")
    settings = list(map(get_setting, dict.fromkeys(names)))
    if feasibility not in (None, "none") and not any(setting.is_open for setting in settings):
        raise BenchError("The feasibility filter is for the open world. Add --setting ow.")
    return settings
