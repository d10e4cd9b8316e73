"""Describes live objects for a hash, such as a class that was defined in a notebook."""

import dis
import hashlib
import inspect
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import _lru_cache_wrapper, cached_property, partial, reduce
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from czsl_bench.utils.files import compute_fingerprint

SCALARS = (str, bytes, int, float, complex, type(None))
_IMMUTABLE_TYPE_FLAG = 1 << 8  # Set on built-in types.


def describe_object(value: Any, modules: set[str], ancestors: tuple[int, ...] = ()) -> Any:
    """A JSON description. Importable code is described by name, and its module joins `modules`."""
    if isinstance(value, SCALARS) or id(value) in ancestors:
        return repr(value) if isinstance(value, SCALARS) else "cycle"

    def describe_all(*values: Any) -> list[Any]:
        return [describe_object(item, modules, (*ancestors, id(value))) for item in values]

    match value:
        case ModuleType():
            modules.add(value.__name__)
            return value.__name__
        case list() | tuple():
            return describe_all(*value)
        case dict():
            return describe_all(*value.items())
        case set() | frozenset():
            return sorted(describe_all(*value), key=repr)
        case type() | FunctionType() if _is_importable(value):
            modules.add(value.__module__)
            return f"{value.__module__}:{value.__qualname__}"
        case type():
            members = {k: v for k, v in vars(value).items() if _is_member(k, v)}
            return describe_all(value.__bases__, members)
        case FunctionType():
            instructions = [i for c in walk_code(value.__code__) for i in dis.get_instructions(c)]
            modules.update(i.argval for i in instructions if i.opname == "IMPORT_NAME" and i.argval)
            names = [i.argval for i in instructions if i.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
            referenced = {name: value.__globals__.get(name) for name in names}
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            return [describe_code(value.__code__), *describe_all(defaults, cells, referenced)]
        case MethodType():
            return describe_all(value.__func__, value.__self__)
        case partial():
            return describe_all(value.func, value.args, value.keywords)
        case property() | cached_property() | classmethod() | staticmethod() | _lru_cache_wrapper():
            return describe_all(type(value), unwrap_function(value))
    if hasattr(value, "__array__"):  # A tensor or an array.
        array = (value.detach().cpu().double() if hasattr(value, "detach") else value).__array__()
        return [array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
    is_container = isinstance(value, SimpleNamespace | Namespace) or hasattr(value, "state_dict")
    if hasattr(value, "__dict__") and (is_container or not _is_importable(type(value))):
        return describe_all(type(value), vars(value))
    return describe_all(type(value), re.sub(r" at 0x\w+", "", repr(value)))


def _is_member(name: str, value: Any) -> bool:
    """Excludes what Python and pydantic add to a class, some of which holds the whole namespace."""
    is_special_method = isinstance(value, FunctionType) and not name.startswith("__annotate")
    return is_special_method or not name.startswith("__")


def _is_importable(value: Any) -> bool:
    """Whether its name still leads to it, in a module other than a notebook or a script."""
    if isinstance(value, type) and value.__flags__ & _IMMUTABLE_TYPE_FLAG:
        return True
    module = None if value.__module__ == "__main__" else sys.modules.get(value.__module__)
    current = reduce(lambda x, name: getattr(x, name, None), value.__qualname__.split("."), module)
    return unwrap_function(current) is unwrap_function(value)


def unwrap_function(member: Any) -> Any:
    for attribute, owner in (("fget", property), ("func", cached_property)):
        member = getattr(member, attribute) if isinstance(member, owner) else member
    is_wrapper = isinstance(member, FunctionType | classmethod | staticmethod | _lru_cache_wrapper)
    return inspect.unwrap(member) if is_wrapper else member


def walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from walk_code(constant)


def describe_code(code: CodeType) -> str:
    """A hash of the bytecode, without its line numbers and docstring."""
    constants = code.co_consts[bool(code.co_flags & inspect.CO_HAS_DOCSTRING) :]
    values = [
        describe_code(c) if isinstance(c, CodeType) else describe_object(c, set())
        for c in constants
    ]
    return compute_fingerprint(code.co_code.hex(), code.co_names, values)
