"""Fingerprints of the code that is loaded, which need not be the code that is on disk.

A module's fingerprint is its syntax tree when it was first seen, so comments, docstrings and the
Python version do not matter. Where a loaded object differs from that tree, it is added.
"""

import ast
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib.util import MAGIC_NUMBER, resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import psutil

from czsl_bench.plugins.live_objects import (
    SCALARS,
    describe_code,
    describe_object,
    unwrap_function,
    walk_code,
)
from czsl_bench.utils.files import compute_fingerprint

_snapshots: dict[str, ModuleSnapshot] = {}


def get_snapshot(module: ModuleType) -> ModuleSnapshot:
    """The source is read once, and again only after the module has been reloaded."""
    snapshot = _snapshots.get(module.__name__)
    if snapshot is None or snapshot.spec is not module.__spec__:
        snapshot = _snapshots[module.__name__] = ModuleSnapshot(module)
    return snapshot


class ModuleSnapshot:
    def __init__(self, module: ModuleType) -> None:
        self.module, self.spec = module, module.__spec__
        get_source = getattr(getattr(self.spec, "loader", None), "get_source", lambda name: "")
        self.source: str = get_source(module.__name__) or ""
        try:
            tree = ast.parse(self.source)
        except SyntaxError:  # It is being edited. Every loaded function then counts as different.
            tree = ast.parse("")
        compiled = compile(tree, module.__name__, "exec", dont_inherit=True)
        self._compiled = {describe_code(code) for code in walk_code(compiled)}
        nodes = _strip_statements(tree)
        self._tree_hash = compute_fingerprint(ast.unparse(tree))
        self._imports = [n for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
        self._definitions = dict(_list_definitions(tree))
        for name in (name for n in nodes if isinstance(n, ast.Global) for name in n.names):
            self._definitions.pop(name, None)  # It is state, and not a constant.
        # Containers may be state too, so they are compared only now.
        self._initial_differences = dict(self._find_changed_constants(include_mutable=True))
        self._initial_differences |= _find_stale_bytecode(module)

    def compute_hash(self) -> str:
        differences = self._initial_differences | dict(self._find_changed_constants())
        differences |= {name: describe_object(v, set()) for name, v in self._find_stale_imports()}
        differences |= self._find_changed_functions()
        return compute_fingerprint(self._tree_hash, differences)

    def list_dependencies(self) -> Iterator[str]:
        """The names of the modules that it imports. Some may be attributes of a module."""
        for node in self._imports:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif (origin := self._resolve_origin(node)) == "czsl_bench.nn":  # Only what is used.
                values = (getattr(sys.modules.get(origin), a.name, None) for a in node.names)
                yield from (getattr(value, "__module__", origin) for value in values)
            else:
                yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))
        for value in vars(self.module).values():  # These may come from `import_module`.
            if (
                isinstance(value, ModuleType)
                and value.__name__.rpartition(".")[0] != self.module.__name__
            ):
                yield value.__name__

    def _resolve_origin(self, node: ast.ImportFrom) -> str:
        with suppress(ImportError):  # A relative import in a `try` may have no package.
            return resolve_name("." * node.level + (node.module or ""), self.module.__package__)
        return self.module.__name__

    @cached_property
    def _literals(self) -> dict[str, Any]:
        literals = {}
        for name, node in self._definitions.items():
            with suppress(ValueError, TypeError):
                literals[name] = ast.literal_eval(node)
        return {name: value for name, value in literals.items() if value not in ([], {})}

    def _find_changed_constants(self, include_mutable: bool = False) -> Iterator[tuple[str, Any]]:
        members = dict(_list_members(self.module, self.module.__name__))
        for name in self._literals.keys() & members.keys():
            if include_mutable or isinstance(members[name], (*SCALARS, tuple)):
                actual = describe_object(members[name], set())
                if actual != describe_object(self._literals[name], set()):
                    yield name, actual

    def _find_changed_functions(self) -> dict[str, Any]:
        members = dict(_list_members(self.module, self.module.__name__))
        defined = {n for n, node in self._definitions.items() if isinstance(node, ast.FunctionDef)}
        changed: dict[str, Any] = dict.fromkeys(defined - members.keys())
        for name, member in members.items():
            if isinstance(function := unwrap_function(member), FunctionType):
                code = function.__code__
                is_local = name in defined or code.co_filename == getattr(self.spec, "origin", "")
                if is_local and describe_code(code) not in self._compiled:
                    changed[name] = describe_code(code)
                if name in defined and _has_other_defaults(function, self._definitions[name].args):
                    changed[f"{name}()"] = repr((function.__defaults__, function.__kwdefaults__))
        return changed

    def _find_stale_imports(self) -> Iterator[tuple[str, Any]]:
        """`from helper import f` keeps the old `f` after `helper` is reloaded."""
        namespace = vars(self.module)
        for node in self._imports:
            if isinstance(node, ast.ImportFrom):
                origin = vars(sys.modules.get(self._resolve_origin(node), sys))
                for alias in node.names:
                    value = namespace.get(name := alias.asname or alias.name)
                    if name in namespace and origin.get(alias.name, value) is not value:
                        yield alias.name, value


def _find_stale_bytecode(module: ModuleType) -> dict[str, str]:
    """An edit since the import shows in the cached bytecode, which has the source's old mtime."""
    with suppress(OSError, TypeError, AttributeError):
        mtime, cached = Path(module.__file__).stat().st_mtime, Path(module.__spec__.cached)  # type: ignore[arg-type,union-attr]
        if mtime > psutil.Process().create_time() and not sys.dont_write_bytecode:
            data = cached.read_bytes()  # PEP 552: magic number, flags, mtime, size, code.
            if data[:8] == MAGIC_NUMBER + bytes(4) and int.from_bytes(data[8:12], "little") != int(
                mtime
            ):
                return {"bytecode": hashlib.sha256(data[16:]).hexdigest()}
    return {}


def _has_other_defaults(function: FunctionType, arguments: ast.arguments) -> bool:
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    nodes = [*arguments.defaults, *filter(None, arguments.kw_defaults)]
    return any(
        isinstance(node, ast.Constant) and repr(node.value) != repr(value)
        for node, value in zip(nodes, values, strict=False)
    )


def _list_members(owner: Any, module_name: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The attributes of a module and of its top-level classes, by qualified name."""
    for name, value in vars(owner).items():
        yield prefix + name, value
        if isinstance(value, type) and value.__module__ == module_name and not prefix:
            yield from _list_members(value, module_name, f"{name}.")


def _list_definitions(
    owner: ast.Module | ast.ClassDef, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """The functions and the assigned values of a module and of its top-level classes."""
    for node in owner.body:
        match node:
            case ast.FunctionDef(name):
                yield prefix + name, node
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                yield prefix + name, value
            case ast.ClassDef(name) if not prefix:
                yield from _list_definitions(node, f"{name}.")


def _strip_statements(node: ast.AST) -> list[ast.AST]:
    """Remove in place the statements that cannot change a result, and return all the others."""
    remaining = []
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        if statements := getattr(node, field, None):
            statements[:] = [statement for statement in statements if not _is_inert(statement)]
            for statement in statements:
                if isinstance(statement, ast.Raise):
                    statement.exc = statement.cause = None
                remaining += [statement, *_strip_statements(statement)]
    return remaining


def _is_inert(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(ast.Constant()):  # A docstring.
            return True
        case ast.If(test, orelse=[]):
            return ast.unparse(test).removeprefix("typing.") in (
                "TYPE_CHECKING",
                "__name__ == '__main__'",
            )
        case ast.FunctionDef(decorator_list=decorators):  # Hooks only register.
            return any(ast.unparse(decorator).endswith("hookimpl") for decorator in decorators)
    return False
