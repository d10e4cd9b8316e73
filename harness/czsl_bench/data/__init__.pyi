from .constants import (
    METRICS as METRICS,
    PAIR_SETTINGS as PAIR_SETTINGS,
    format_value as format_value,
    get_metric_title as get_metric_title,
)
from .dataset import COUNT_TOLERANCE as COUNT_TOLERANCE, Indices as Indices, NamedPair as NamedPair
from .settings import get_setting as get_setting
