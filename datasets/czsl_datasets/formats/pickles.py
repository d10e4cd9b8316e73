"""Reads plain data from a pickle, without importing or calling anything that it references.

`torch.load(weights_only=True)` is as safe, but takes seconds on 100,000 rows and to import.
"""

import pickle
import zipfile
from pathlib import Path
from typing import IO, Any

from czsl_bench import BenchError

MAX_BYTES = 500_000_000
_TORCH_MAGIC = 0x1950A86A20F9469CFC6C


def read_pickle(path: Path) -> Any:
    """Read a plain pickle, or a `torch.save` file in the zip or the legacy format."""
    with path.open("rb") as file:
        try:
            if zipfile.is_zipfile(file):
                with zipfile.ZipFile(file) as archive:
                    (member,) = (i for i in archive.infolist() if i.filename.endswith("/data.pkl"))
                    return _unpickle_file(archive.open(member), member.file_size)
            file.seek(0)
            size = path.stat().st_size
            first = _unpickle_file(file, size)
            # The legacy format has two more headers before the content.
            return (
                [_unpickle_file(file, size) for _ in range(3)][-1]
                if first == _TORCH_MAGIC
                else first
            )
        except Exception as error:  # A damaged pickle can raise anything.
            raise BenchError(
                f"{path} is damaged, or is no pickle of plain data: {error}."
            ) from error


def _unpickle_file(file: IO[bytes], size: int) -> Any:
    if size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
    return _Unpickler(file, encoding="utf-8").load()


class _Placeholder:
    """Replaces any class or function that a pickle references, and its instances or results."""

    def __init__(self, *arguments: object) -> None:
        self.arguments = arguments

    def __setstate__(self, state: object) -> None:
        pass

    def __setitem__(self, key: object, value: object) -> None:
        pass


def _decode_numpy_scalar(dtype: _Placeholder, data: bytes) -> object:
    """Decode a `np.str_`, common in lists built from arrays. Other scalars are placeholders."""
    return data.decode("utf-32-le") if str(dtype.arguments[0]).startswith("U") else _Placeholder()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # Create new functions and classes per call, since a pickle can set attributes on them.
        match name:
            case "OrderedDict":
                return dict
            case "set":
                return set
            case "scalar":
                return lambda dtype, data: _decode_numpy_scalar(dtype, data)
            case "encode":  # Protocol 2 stores bytes as a call of `_codecs.encode`.
                return lambda text, _encoding: text.encode("latin-1")
        return type("Placeholder", (_Placeholder,), {})

    def persistent_load(self, key: Any) -> _Placeholder:
        return _Placeholder()
