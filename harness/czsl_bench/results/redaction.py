"""Removes local paths from exported records, since paths can contain user and host names."""

import re
import shlex
from pathlib import PureWindowsPath
from typing import Any

from czsl_bench.utils.files import compute_fingerprint

_ROOT = r"(?:~\w*[/\\]|[A-Za-z]:[/\\]|\\\\|file://|/(?=[^/\s]+/))"
_PATH = re.compile(rf"""^{_ROOT}.*|(?<=[\s=:(,'"\[]){_ROOT}[^\s'",)\]]*""", re.DOTALL)
_PATH_OPTIONS = {"--dataset", "--semantics", "--feasibility", "--descriptions", "--plugin"}
_PATH_OPTIONS |= {"evaluate", "--val-scores"}


def redact_paths(value: Any) -> Any:
    """Redact a JSON value: `/home/me/w.pt` becomes `w.pt#1a2b3c4d`, so paths stay distinct."""
    if isinstance(value, str):
        return _PATH.sub(_redact_match, value) if "/" in value or "\\" in value else value
    if isinstance(value, dict):
        return {key: redact_paths(item) for key, item in value.items()}
    return list(map(redact_paths, value)) if isinstance(value, list | tuple) else value


def redact_command(command: str) -> str:
    """Redact the paths in `command`, so that it reads its files from the working directory."""
    if not re.search(r"[/\\]", command):
        return command
    arguments = shlex.split(command)
    return shlex.join(
        _get_basename(argument)
        if option in _PATH_OPTIONS and _is_path(argument)
        else _redact_argument(argument)
        for option, argument in zip(["", *arguments], arguments, strict=False)
    )


def redact_run_config(config: dict[str, Any]) -> dict[str, Any]:
    """Redact the paths in a `RunConfig` as those in its command are."""

    def redact_file(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(redact_file, value))
        return (
            _get_basename(value)
            if isinstance(value, str) and _is_path(value)
            else redact_paths(value)
        )

    return {
        key: redact_file(value) if f"--{key}" in _PATH_OPTIONS else redact_paths(value)
        for key, value in config.items()
    }


def _is_path(argument: str) -> bool:
    return not re.match(r"\w{2,}:", argument)  # Unlike `clip:timm:hf-hub:owner/name`.


def _redact_argument(argument: str) -> str:
    key, equals, value = argument.partition("=")
    return (
        f"{key}={redact_paths(value)}" if equals and key.isidentifier() else redact_paths(argument)
    )


def _get_basename(path: str) -> str:
    return PureWindowsPath(path).name or "."  # It splits at both `/` and `\`.


def _redact_match(match: re.Match[str]) -> str:
    return f"{_get_basename(match[0])}#{compute_fingerprint(match[0])[:8]}"
