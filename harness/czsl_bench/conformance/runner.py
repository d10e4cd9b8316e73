"""`czsl-bench plugin check`."""

import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from czsl_bench.conformance.checks import CHECKS, ESSENTIAL_CHECKS, ModelUnderTest
from czsl_bench.data.settings import get_setting
from czsl_bench.models.config import TrainingConfig
from czsl_bench.plugins.registry import get_registry
from czsl_bench.plugins.specs import MethodSpec
from czsl_bench.runs.config import RunConfig
from czsl_bench.runs.objects import register_method
from czsl_bench.runs.plan import build_plan
from czsl_bench.runs.resolution import ResolvedPlugins
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.progress import disable_logging
from czsl_bench.utils.runtime import Runtime, create_runtime

_QUICK_OVERRIDES = {"epochs": 1, "tune": "frozen", "augment": "none"}


def check_method(
    method: str | type | MethodSpec,
    *,
    settings: Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Fit a method briefly on generated data, and check it in each of its settings.

    A row has the `setting`, the `check`, its `status` (`ok`, `FAILED` or `skipped`) and `advice`.
    """
    spec = get_registry().methods.find(method := register_method(method))
    quick_overrides = _QUICK_OVERRIDES if issubclass(spec.load_config(), TrainingConfig) else {}
    rows = []
    for setting in settings or spec.settings:
        is_compositional = get_setting(setting).is_compositional
        run_config = RunConfig(
            method=method,
            dataset="demo" if is_compositional else "demo-classes",
            settings=[setting],
            backbone="tiny",
            semantics=["random"] if spec.names == "vectors" and is_compositional else [],
            overrides=quick_overrides | dict(overrides or {}),
            val_only=True,
        )
        ResolvedPlugins(run_config)  # Raise on invalid arguments, which are not a failed check.
        with disable_logging(), create_runtime("cpu", "float32") as runtime:
            rows += [(setting, *result) for result in _run_checks(run_config, runtime)]
    return pd.DataFrame(rows, columns=["setting", "check", "status", "advice"])


def _run_checks(run_config: RunConfig, runtime: Runtime) -> Iterator[tuple[str, str, str]]:
    subject = None
    try:
        subject = ModelUnderTest.fit(build_plan(run_config, runtime))
        yield "fit", "ok", ""
    except Exception as error:
        yield "fit", "FAILED", _describe_error(error)
    for name, check in CHECKS.items():
        if subject is None:
            yield name, "skipped", ""
            continue
        try:
            with torch.no_grad():
                advice = check(subject)
        except Exception as error:
            advice = _describe_error(error)
        yield name, "FAILED" if advice else "ok", advice or ""
        subject = None if advice and check in ESSENTIAL_CHECKS else subject


def _describe_error(error: Exception) -> str:
    """Format `error` with its innermost traceback frame outside the harness and torch."""
    if isinstance(error, BenchError):
        return str(error)
    libraries = tuple(str(Path(path).parent) for path in (Path(__file__).parent, torch.__file__))
    frames = traceback.extract_tb(error.__traceback__)
    frame = [frames[-1], *(f for f in frames if not f.filename.startswith(libraries))][-1]
    return (
        f"Fix the {type(error).__name__} in {frame.name}, {frame.filename}:{frame.lineno}: {error}"
    )
