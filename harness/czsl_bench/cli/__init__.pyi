from .options import (
    filter_options as filter_options,
    set_option as set_option,
    sweep_options as sweep_options,
)
from .output import (
    json_option as json_option,
    print_frame as print_frame,
    print_json as print_json,
    print_results as print_results,
    print_table as print_table,
)
from .sweeps import run_sweep as run_sweep
