"""Writing a `.npy` file row by row. Unlike a writable memory map, it survives a full disk."""

import io

import numpy as np
from numpy.typing import DTypeLike


def make_npy_header(shape: tuple[int, ...], dtype: DTypeLike) -> bytes:
    """Return the `.npy` header that precedes the array data."""
    header = io.BytesIO()
    layout = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, layout)
    return header.getvalue()
