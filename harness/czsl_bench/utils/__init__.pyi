from .errors import format_items as format_items, make_unknown_name_error as make_unknown_name_error
from .figures import create_figure as create_figure
from .files import (
    SHEET_SUFFIXES as SHEET_SUFFIXES,
    UNPORTABLE_CHARACTERS as UNPORTABLE_CHARACTERS,
    atomic_write as atomic_write,
    compute_fingerprint as compute_fingerprint,
    get_cache_directory as get_cache_directory,
    get_file_state as get_file_state,
    get_results_directory as get_results_directory,
    wrap_write_errors as wrap_write_errors,
)
from .progress import (
    format_bytes as format_bytes,
    log as log,
    show_progress_bar as show_progress_bar,
)
