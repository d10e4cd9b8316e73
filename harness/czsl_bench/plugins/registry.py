"""Finds the installed plugins and looks up what they register."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

from czsl_bench.plugins import hookspecs
from czsl_bench.plugins.hookspecs import API_VERSION
from czsl_bench.plugins.snapshots import get_snapshot
from czsl_bench.plugins.specs import (
    BackboneSpec,
    CommandSpec,
    DatasetSpec,
    FileSpec,
    MethodSpec,
    SemanticsSpec,
    Spec,
)
from czsl_bench.utils.errors import BenchError, format_items, make_unknown_name_error

if TYPE_CHECKING:
    from czsl_bench.data.dataset import Dataset


_SPEC_CLASSES = {
    "czsl_datasets": DatasetSpec,
    "czsl_backbones": BackboneSpec,
    "czsl_methods": MethodSpec,
    "czsl_semantics": SemanticsSpec,
    "czsl_commands": CommandSpec,
}


class SpecRegistry[S: Spec]:
    """The specs of one hook."""

    def __init__(
        self, spec_type: str, hook: pluggy.HookCaller, objects: Iterable[Any] = ()
    ) -> None:
        self.spec_type = spec_type
        self._registrations: list[tuple[S, str]] = [
            (spec, implementation.plugin_name)
            for implementation in hook.get_hookimpls()
            for spec in implementation.function()  # type: ignore[attr-defined]
        ]
        self._registrations += [(spec, "a Python object") for spec in objects]
        self.names = [spec.name for spec, _ in self._registrations]
        """In the order of registration."""

    def __iter__(self) -> Iterator[S]:
        return iter(sorted((spec for spec, _ in self._registrations), key=lambda spec: spec.name))

    def find(self, name: str) -> S:
        """Return the spec for a name, a family member or a path, with its `arguments` set."""
        matches = [
            (s, plugin) for spec, plugin in self._registrations if (s := _match_name(spec, name))
        ]
        if len(matches) > 1:
            plugins = " and ".join(plugin for _, plugin in matches)
            raise BenchError(
                f"The {self.spec_type} {name!r} is claimed by {plugins}. Uninstall one."
            )
        return matches[0][0] if matches else self._find_reader(name)

    def _find_reader(self, name: str) -> S:
        readers = [(spec, spec.reads) for spec in self if isinstance(spec, FileSpec) and spec.reads]
        names = [spec.name for spec in self if not _is_reader(spec)]
        path = Path(name).expanduser()
        if not readers:
            broken = format_items(plugin.name for plugin in get_registry().plugins if plugin.error)
            hint = f" The plugin {broken} failed to load: see `list plugins`." * bool(broken)
            raise BenchError(f"{make_unknown_name_error(self.spec_type, name, names)}{hint}")
        if not path.exists():
            error = make_unknown_name_error(self.spec_type, name, names)
            raise BenchError(f"There is no file or directory {name}. {error}")
        for spec, reads in readers:
            if reads(path):
                return replace(spec, name=path.resolve().name, arguments=(str(path.resolve()),))
        formats = "; ".join(spec.summary for spec, _ in readers)
        raise BenchError(f"{name} is in no known {self.spec_type} format. Known: {formats}.")


def _is_reader(spec: Spec) -> bool:
    return isinstance(spec, FileSpec) and spec.reads is not None


def _match_name[S: Spec](spec: S, name: str) -> S | None:
    family, colon, _ = spec.name.partition(":")
    if colon and name.startswith(family + colon):
        return replace(spec, name=name, arguments=(name.removeprefix(family + colon),))
    return spec if spec.name == name and not _is_reader(spec) else None


@dataclass(frozen=True)
class Plugin:
    name: str
    module: str
    error: str | None = None


class Registry:
    def __init__(self) -> None:
        self.manager = pluggy.PluginManager(hookspecs.PROJECT)
        self.manager.add_hookspecs(hookspecs)
        self.plugins: list[Plugin] = []
        self.files: list[str] = []
        """The paths that `load_plugin` has loaded."""
        self._objects: dict[type, dict[str, Spec]] = {MethodSpec: {}, DatasetSpec: {}}
        for entry in entry_points(group=hookspecs.PROJECT):
            self.plugins.append(Plugin(entry.name, entry.value, self.add(entry.value, entry.load)))

    def add(self, name: str, load: Callable[[], object]) -> str | None:
        """Register a plugin, or return its error message: a broken one must not stop the others."""
        plugin = None
        try:
            plugin = load()
            if (version := getattr(plugin, "CZSL_API", API_VERSION)) != API_VERSION:
                return f"It is for version {version} of the plugin API, and this is {API_VERSION}."
            self.manager.register(plugin, name)
            self.manager.check_pending()
            for hook in self.manager.get_hookcallers(plugin) or ():
                (implementation,) = (impl for impl in hook.get_hookimpls() if impl.plugin is plugin)
                specs, spec_class = implementation.function(), _SPEC_CLASSES[hook.name]
                if not all(isinstance(spec, spec_class) for spec in specs):  # type: ignore[attr-defined]
                    raise TypeError(f"{hook.name} must return a list of {spec_class.__name__}")
        except (Exception, SystemExit) as error:
            if plugin is not None and self.manager.get_name(plugin) == name:
                self.manager.unregister(plugin)
            return repr(error)
        return None

    def add_spec(self, spec: MethodSpec | DatasetSpec) -> str:
        """Register a spec without a plugin, in place of any such of that name. Return the name."""
        objects = self._objects[MethodSpec if isinstance(spec, MethodSpec) else DatasetSpec]
        objects.pop(spec.name, None)
        if isinstance(spec, MethodSpec) and spec.name in self.methods.names:
            if self.methods.find(spec.name) == spec:
                return spec.name
            raise BenchError(f"A method named {spec.name!r} is installed. Choose another name.")
        objects[spec.name] = spec
        return spec.name

    @property
    def datasets(self) -> SpecRegistry[DatasetSpec]:
        return SpecRegistry(
            "dataset", self.manager.hook.czsl_datasets, self._objects[DatasetSpec].values()
        )

    @property
    def backbones(self) -> SpecRegistry[BackboneSpec]:
        return SpecRegistry("backbone", self.manager.hook.czsl_backbones)

    @property
    def methods(self) -> SpecRegistry[MethodSpec]:
        return SpecRegistry(
            "method", self.manager.hook.czsl_methods, self._objects[MethodSpec].values()
        )

    @property
    def semantics(self) -> SpecRegistry[SemanticsSpec]:
        return SpecRegistry("semantic source", self.manager.hook.czsl_semantics)

    @property
    def commands(self) -> SpecRegistry[CommandSpec]:
        return SpecRegistry("command", self.manager.hook.czsl_commands)


@cache
def get_registry() -> Registry:
    """Return the registry of installed plugins, which are discovered on first use."""
    return Registry()


def load_plugin(file: str | Path) -> None:
    """Register one Python file as a plugin. Its module has the file's name."""
    path, registry = Path(file).expanduser().resolve(), get_registry()
    if str(path) in registry.files:
        return
    name = re.sub(r"\W|^(?=\d)", "_", path.stem)
    spec, existing = spec_from_file_location(name, path), find_spec(name)
    if not path.is_file() or spec is None:
        raise BenchError(f"The plugin {file} is no Python file.")
    if existing is not None and existing.origin and Path(existing.origin).resolve() != path:
        raise BenchError(f"Rename {file}: there is a module {name} already.")

    def import_module() -> object:
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)  # type: ignore[union-attr]
        get_snapshot(module)  # Before the file can be edited.
        return module

    if error := registry.add(name, import_module):
        sys.modules.pop(name, None)
        raise BenchError(f"Cannot load the plugin {file}: {error}")
    registry.plugins.append(Plugin(name, str(path)))
    registry.files.append(str(path))


def load_dataset(source: str | Path) -> Dataset:
    """Load a dataset by its registered name or its path."""
    return get_registry().datasets.find(str(source)).create()
