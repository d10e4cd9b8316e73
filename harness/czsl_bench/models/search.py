"""Grid search: a list given for a scalar key is expanded, and each combination is validated."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from czsl_bench.models.config import Config, Situation
from czsl_bench.utils.errors import BenchError, make_unknown_name_error

MAX_TRIALS = 10_000


@dataclass(frozen=True)
class Search:
    configs: tuple[Config, ...]
    """The first key that the class declares varies slowest."""
    values: dict[str, Any]
    """The config as JSON values. A searched key has the list of its values."""

    @classmethod
    def resolve(
        cls, config_class: type[Config], situation: Situation, overrides: Mapping[str, Any]
    ) -> Self:
        """Merge the defaults, the preset and `overrides`, in increasing precedence."""
        presets = {"default": {}, **config_class.presets(situation)}
        default_preset = situation.benchmark if situation.benchmark in presets else "default"
        name = str(overrides.get("preset", default_preset))
        if name not in presets:
            raise make_unknown_name_error("preset", name, presets)
        return cls.from_values(config_class, {**presets[name], **overrides, "preset": name})

    @classmethod
    def from_values(cls, config_class: type[Config], values: Mapping[str, Any]) -> Self:
        keys = config_class.model_fields
        grid = {k: values[k] for k in keys if is_searched(config_class, k, values.get(k))}
        if not 0 < (count := math.prod(map(len, grid.values()))) <= MAX_TRIALS:
            raise BenchError(
                f"The lists for {', '.join(grid)} make {count:,} combinations. "
                f"A search takes from 1 to {MAX_TRIALS:,}."
            )
        combinations = (dict(zip(grid, point, strict=True)) for point in product(*grid.values()))
        configs = tuple(config_class.from_values({**values, **point}) for point in combinations)
        if len({(config.needs(), config.image_pipeline) for config in configs}) > 1:
            raise BenchError(
                f"The values of {', '.join(grid)} differ in what the method reads, such as the "
                "test images, so their results do not compare. Run them apart."
            )
        dumps = [config.model_dump(mode="json") for config in configs]
        distinct = {key: list(dict.fromkeys(dump[key] for dump in dumps)) for key in grid}
        searched = {key: options for key, options in distinct.items() if len(options) > 1}
        return cls(configs, dumps[0] | searched)

    def get_changes(self, situation: Situation) -> dict[str, Any]:
        """Return the smallest set of overrides that resolves to this search."""
        config_class = type(self.configs[0])
        base = self.resolve(config_class, situation, {"preset": self.values["preset"]}).values
        base["preset"] = self.resolve(config_class, situation, {}).values["preset"]
        return {key: value for key, value in self.values.items() if value != base[key]}


def is_searched(config_class: type[Config], key: str, value: Any) -> bool:
    """Whether `value` is a flat list, while the type of `key` does not accept one."""
    if not isinstance(value, list | tuple) or any(isinstance(item, list | dict) for item in value):
        return False
    try:
        TypeAdapter[Any](config_class.model_fields[key].annotation or Any).validate_python(value)
    except ValidationError:
        return True
    return False
