"""`czsl-bench sweep`."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from czsl_bench.data.settings import get_setting
from czsl_bench.plugins.registry import get_registry
from czsl_bench.results.frames import HashableDict, to_frame
from czsl_bench.results.store import Store
from czsl_bench.runs.resolution import ResolvedPlugins
from czsl_bench.sweeps.grid import Sweep, SweepSource
from czsl_bench.sweeps.jobs import Job, collect_results
from czsl_bench.sweeps.local import resolve_devices, run_locally
from czsl_bench.utils.errors import BenchError, require_extra
from czsl_bench.utils.progress import log, show_progress


class SweepError(BenchError):
    """Some jobs failed. The others' runs are stored, and are its `results`."""

    def __init__(self, message: str, results: pd.DataFrame) -> None:
        super().__init__(message)
        self.results = results


def plan_sweep(*files: SweepSource, **replacements: Any) -> pd.DataFrame:
    """Check the files, and return a row for each run that they specify. Nothing is run."""
    rows = [
        {
            "job": number,
            "method": config.method,
            "dataset": plugins.dataset.name,
            "backbone": plugins.backbone.name,
            "setting": situation.setting,
            "seed": config.seed,
            "semantics": tuple(Path(source).name for source in config.semantics),
            "feasibility": config.feasibility if get_setting(situation.setting).is_open else None,
            "changes": HashableDict(search.get_changes(situation)),
        }
        for number, config in enumerate(Sweep.read(files, **replacements).configs, 1)
        for plugins in [ResolvedPlugins(config)]
        for situation, search in plugins.expected_searches
    ]
    return pd.DataFrame(rows)


@show_progress()
def sweep(
    *files: SweepSource,
    devices: Sequence[str] = (),
    slurm: bool = False,
    overrides: Mapping[str, Any] = {},
    only: Mapping[str, str | Sequence[str]] = {},
    **replacements: Any,
) -> pd.DataFrame:
    """Run all that the files specify and is not recorded yet, and return a row for each run.

    A dictionary with a file's keys may replace a file. `only`, such as `{"backbone": "resnet18"}`,
    selects among the files' runs. `replacements`, such as `datasets=[...]`, then replace the files'
    keys. `overrides` apply to every run that does not set the key itself.
    """
    grid, store = Sweep.read(files, overrides, only, **replacements), Store()
    store.prepare()
    collect_results(store)
    directory, stored_ids = store.directory.resolve(), frozenset(store.list_ids())
    jobs = [Job(c, directory, stored_ids, tuple(get_registry().files)) for c in grid.configs]
    if slurm:
        require_extra("submitit", extra="slurm")
        from czsl_bench.sweeps.slurm import make_executor, run_on_slurm

        outcomes = run_on_slurm(jobs, make_executor(directory / "slurm", grid.slurm))
    else:
        outcomes = run_locally(jobs, resolve_devices(devices))

    run_ids, failures = {}, []
    with closing(outcomes):
        for job, outcome in outcomes:
            collect_results(store)
            run_ids[id(job)] = outcome.run_ids
            if outcome.error:
                failures.append(f"{job}: {outcome.error}")
                log.info(f"Failed: {failures[-1]}")
    stored_ids = frozenset(store.list_ids())
    ordered_ids = dict.fromkeys(run_id for job in jobs for run_id in run_ids[id(job)])
    results = to_frame(store.get_summary(run_id) for run_id in ordered_ids if run_id in stored_ids)
    if failures:
        summary = f"{len(failures)} of {len(jobs)} jobs failed."
        raise SweepError("\n".join([summary, *failures]), results)
    return results
