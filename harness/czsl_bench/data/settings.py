"""The four evaluation settings. Each knows its candidates, its metrics and how it selects."""

from dataclasses import dataclass

from czsl_bench.data.constants import METRICS, SETTINGS, Setting
from czsl_bench.utils.errors import make_unknown_name_error


@dataclass(frozen=True)
class EvaluationSetting:
    name: Setting
    title: str
    is_compositional: bool
    """If false, the labels are classes, and the model is refitted with the validation classes."""
    is_open: bool = False
    """Every pair is a candidate, and a feasibility filter may apply."""
    has_seen_candidates: bool = True
    is_calibrated: bool = False
    """The metrics use one bias, which is selected on held-out training images and validation."""

    @property
    def has_listed_candidates(self) -> bool:
        """The candidates are the pairs of the dataset's lists."""
        return self.is_compositional and not self.is_open

    def get_metric_names(self, top_k: int) -> tuple[str, ...]:
        if not self.has_seen_candidates:
            return tuple(f"top{k}" for k in range(1, top_k + 1))
        return METRICS if self.is_compositional else ("hm", "seen", "unseen")

    def get_ranking_metric(self, top_k: int) -> str:
        """The metric that selects on validation and ranks on the leaderboard."""
        return self.get_metric_names(top_k)[0 if self.has_seen_candidates else -1]


_SETTINGS: dict[str, EvaluationSetting] = {
    setting.name: setting
    for setting in (
        EvaluationSetting("cw", "closed world", True),
        EvaluationSetting("ow", "open world", True, is_open=True),
        EvaluationSetting("zsl", "unseen classes", False, has_seen_candidates=False),
        EvaluationSetting("gzsl", "seen and unseen classes", False, is_calibrated=True),
    )
}


def get_setting(name: str) -> EvaluationSetting:
    if name not in _SETTINGS:
        raise make_unknown_name_error("setting", name, SETTINGS)
    return _SETTINGS[name]
