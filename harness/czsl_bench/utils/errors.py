"""Errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class BenchError(Exception):
    """A fault in the input or the environment. The message gives the cause and the remedy."""


def make_unknown_name_error(kind: str, name: str, known: Iterable[str]) -> BenchError:
    choices = sorted(known)
    matches = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {matches[0]!r}?" if matches else ""
    return BenchError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise BenchError(f"This needs {module}, the `{extra}` extra. Run: pip install {module}")


def format_items(items: Iterable[object], limit: int = 5, separator: str = ", ") -> str:
    """Join the first `limit` items, followed by the count of the rest."""
    names = [str(item) for item in items]
    suffix = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return separator.join(names[:limit]) + suffix
