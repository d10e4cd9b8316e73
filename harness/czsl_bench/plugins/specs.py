"""The specs that hooks return. A spec's code is imported only when it is used."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from czsl_bench.data.constants import PAIR_SETTINGS, SETTINGS, Setting
from czsl_bench.utils.errors import BenchError


def _import_target(target: str | Callable[..., Any]) -> Any:
    try:
        return resolve_name(target) if isinstance(target, str) else target
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise BenchError(f"Cannot load {target}: {error!r}") from error


@dataclass(frozen=True, kw_only=True)
class Archive:
    """A `.zip` or `.tar.gz` file on the web."""

    url: str
    size: int
    unpacked: int
    """The maximum extracted size, in bytes."""
    members: str
    """A regular expression for the members to extract. Its first group is the output path."""

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]


@dataclass(frozen=True, kw_only=True)
class Download:
    """Archives that `fetch` extracts into one cache directory."""

    kind: Literal["datasets", "vectors"]
    name: str
    terms: str
    archives: tuple[Archive, ...]

    @property
    def size(self) -> int:
        return sum(archive.size for archive in self.archives)

    @property
    def unpacked(self) -> int:
        return sum(archive.unpacked for archive in self.archives)


@dataclass(frozen=True, kw_only=True)
class Spec:
    name: str
    """A name such as `timm:NAME` is a family: what follows the colon is passed to `target`."""
    summary: str
    target: str | Callable[..., Any]
    """`package.module:attribute`, which is imported on first use; or the object itself."""
    arguments: tuple[str, ...] = ()
    """Passed to `target`, so that one loader can serve several names."""

    def load(self) -> Any:
        return _import_target(self.target)

    def create(self, *more: object) -> Any:
        return self.load()(*self.arguments, *more)


@dataclass(frozen=True, kw_only=True)
class FileSpec(Spec):
    reads: Callable[[Path], bool] | None = None
    """Makes this spec a reader: returns whether it accepts a path, which is passed to `target`."""
    download: Download | None = None
    """The files that `target` fetches. `run` reports their size before it starts."""


@dataclass(frozen=True, kw_only=True)
class DatasetSpec(FileSpec):
    """`target(*arguments)` returns a `Dataset`."""

    images: int = 0
    """With `download`: the image count, for `run` to report the features' size in advance.
    0 if the features are precomputed."""
    settings: tuple[Setting, ...] = SETTINGS
    """With `download`: lets `run` reject an unsupported setting before downloading."""


@dataclass(frozen=True, kw_only=True)
class SemanticsSpec(FileSpec):
    """`target(*arguments)` returns a `Semantics`."""

    is_default: bool = False
    """Used without `--semantics`: a family `NAME:BACKBONE` with a text tower, a name without."""


@dataclass(frozen=True, kw_only=True)
class BackboneSpec(Spec):
    """`target(*arguments)` returns a `Backbone`."""

    text_tower: bool = False
    stand_in: bool = False
    """A placeholder with untrained weights, whose results say nothing about a method."""
    # For estimating a run's cost before anything is downloaded:
    weights_size: int = 0
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    smaller: str | None = None
    """The backbone to suggest on a CPU."""


@dataclass(frozen=True, kw_only=True)
class MethodSpec(Spec):
    """`target(config, context)` returns a `Model`."""

    config: str | type
    """`package.module:attribute` of its `Config` class, which imports without torch."""
    backbone: str
    """The default backbone."""
    names: Literal["prompts", "vectors", "either", "optional", "none"]
    """How it reads the names of attributes and objects: by the text tower, or as vectors.
    `either` takes vectors where there is no text tower, and `optional` then does without."""
    citation: str
    departures: tuple[str, ...] = ()
    """Where it differs from its paper, a sentence each, for its page on the leaderboard."""
    version: str = "1"
    settings: tuple[Setting, ...] = PAIR_SETTINGS
    filter_source: str | None = None
    """A filter that is part of the method. An open-world run is recorded as a variant unless its
    `--feasibility` is the source, or the `.npy` file, of this name."""
    descriptions: bool = False
    """It reads `--descriptions`. A run without them is recorded as a variant."""

    def load_config(self) -> Any:
        return _import_target(self.config)


@dataclass(frozen=True, kw_only=True)
class CommandSpec(Spec):
    """`target` is a click command or group."""
