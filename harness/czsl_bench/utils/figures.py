"""Creates and saves Matplotlib figures."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE: Any = {
    "text.parse_math": False,  # A name may hold a dollar sign.
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
}


def check_figure_path(out: str | Path) -> Path:
    if Path(out).suffix.lower() not in (".png", ".pdf", ".svg", ".jpg"):
        raise BenchError(f"Cannot write {out}: a picture's name ends in .png, .pdf, .svg or .jpg.")
    return Path(out).expanduser()


@contextmanager
def create_figure(out: str | Path, inches: tuple[float, float]) -> Iterator[Figure]:
    """Yield a figure, and save it to `out` when the block ends. No display is required."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    path = check_figure_path(out)
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield (figure := Figure(inches, dpi=200, layout="constrained"))
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())
