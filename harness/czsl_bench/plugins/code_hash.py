"""Hashes of the code that a run executes: a plugin's modules, and the harness's numerical ones."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from czsl_bench.plugins.live_objects import describe_object
from czsl_bench.plugins.snapshots import get_snapshot
from czsl_bench.plugins.specs import MethodSpec, Spec
from czsl_bench.utils.files import compute_fingerprint

_NUMERICAL_PACKAGES = ["data", "backbones", "features", "protocol", "models", "scoring", "training"]
_NUMERICAL_MODULES = ["runs.fit", "runs.selection", "runs.evaluation"]
_NUMERICAL_MODULES += ["utils.runtime", "utils.matmul", "utils.rng"]
_LIBRARIES = {"czsl_bench", "torch", "torchvision", "timm", "open_clip", "numpy"}
"""Never a plugin's code, even in a development checkout. A record has their versions."""


def hash_code(spec: Spec, *objects: object) -> dict[str, str]:
    """By module: a hash of the code of `spec` and `objects`, and of what they import.

    That is their own packages, `czsl_bench.nn`, and any module that is not an installed library.
    Code that cannot be imported, such as a notebook's, is hashed from its objects.
    """
    targets = [spec.target, *([spec.config] if isinstance(spec, MethodSpec) else [])]
    loaded = [spec.load(), *([spec.load_config()] if isinstance(spec, MethodSpec) else [])]
    names = {t.partition(":")[0] for t in targets if isinstance(t, str)} - {"__main__"}
    packages = {name.partition(".")[0] for name in names} - _LIBRARIES
    description = describe_object([spec.arguments, *loaded, *objects], names)

    def is_plugin_code(name: str) -> bool:
        package = name.partition(".")[0]
        return package in packages or name.startswith("czsl_bench.nn") or _is_local(package)

    return {
        f"the {type(spec).__name__}'s target": compute_fingerprint(description),
        **_hash_modules(names, is_plugin_code),
    }


def hash_harness() -> str:
    """A hash of the harness's modules that can change a run's numbers."""
    prefixes = tuple(f"czsl_bench.{name}" for name in _NUMERICAL_PACKAGES + _NUMERICAL_MODULES)
    modules = _hash_modules(prefixes[len(_NUMERICAL_PACKAGES) :], lambda n: n.startswith(prefixes))
    return compute_fingerprint(modules)


def get_method_sources(method: MethodSpec) -> dict[str, str]:
    """The source of each module of the method."""
    names = hash_code(method).keys() & sys.modules.keys()
    return {name: get_snapshot(sys.modules[name]).source for name in sorted(names)}


def _hash_modules(roots: Iterable[str], is_included: Callable[[str], bool]) -> dict[str, str]:
    pending, visited, hashes = list(roots), set(), {}
    while pending:
        name = pending.pop()
        if name in visited or not is_included(name):
            continue
        visited.add(name)
        with suppress(ImportError):  # An optional import, or an attribute of a module.
            snapshot = get_snapshot(import_module(name))
            hashes[name] = snapshot.compute_hash()
            pending += snapshot.list_dependencies()
    return dict(sorted(hashes.items()))


def _is_local(package: str) -> bool:
    """Whether a top-level package lies outside the standard library and any site directory."""
    if package in _LIBRARIES or package in sys.stdlib_module_names or package == "__main__":
        return False
    module = sys.modules.get(package)
    if (spec := getattr(module, "__spec__", None) if module else find_spec(package)) is None:
        return False
    paths = [*(spec.submodule_search_locations or ()), *filter(None, [spec.origin])]
    return bool(paths) and not _is_site_directory(Path(paths[0]).parent)


@cache
def _is_site_directory(directory: Path) -> bool:
    return any(directory.glob("*.dist-info"))
