"""A job runs anywhere, and returns its records as files. Only the sweep writes the database."""

import traceback
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from czsl_bench.data.constants import format_assignments
from czsl_bench.plugins.registry import load_plugin
from czsl_bench.protocol.digest import Digest
from czsl_bench.results.record import Record, Summary
from czsl_bench.results.store import Store
from czsl_bench.runs.config import RunConfig
from czsl_bench.runs.experiment import run_experiment
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import atomic_write


@dataclass(frozen=True)
class Outcome:
    run_ids: Sequence[str] = ()
    error: str | None = None


@dataclass
class _Inbox:
    """A `ResultSink` that writes an archive for each run."""

    directory: Path
    stored_ids: frozenset[str]
    run_ids: Sequence[str] = field(default_factory=list)

    def select_pending(self, run_ids: Sequence[str]) -> list[str]:
        self.run_ids = run_ids
        return [i for i in run_ids if i not in self.stored_ids and not self._get_path(i).exists()]

    def add_run(self, record: Record, checkpoint: bytes) -> None:
        with atomic_write(self._get_path(record.id)) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr("record.json", record.model_dump_json())
            archive.writestr("checkpoint.safetensors", checkpoint)
            for split, digest in record.digests.items():
                archive.writestr(f"{split}.npz", digest.to_bytes())

    def _get_path(self, run_id: str) -> Path:
        return self.directory / "inbox" / f"{run_id}.zip"


@dataclass(frozen=True)
class Job:
    config: RunConfig
    results_directory: Path
    stored_ids: frozenset[str]
    plugin_files: Sequence[str]

    def __str__(self) -> str:
        config, (variant, *other_variants) = self.config, self.config.variants
        words = [config.method, Path(config.dataset).name, config.backbone, *config.settings]
        words += [f"seed {config.seed}", *format_assignments(variant)]
        return " ".join(filter(None, [*words, f"(+{len(other_variants)})" * bool(other_variants)]))

    def __call__(self, device: str | None = None) -> Outcome:
        inbox = _Inbox(self.results_directory, self.stored_ids)
        try:
            for file in self.plugin_files:
                load_plugin(file)
            return Outcome(run_experiment(replace(self.config, device=device), inbox))
        except (BenchError, OSError) as error:
            return Outcome(inbox.run_ids, str(error))
        except Exception:  # A bug in one method must not stop the others.
            return Outcome(inbox.run_ids, traceback.format_exc().rstrip())


def collect_results(store: Store) -> None:
    """Move the jobs' archives into the database."""
    for path in sorted((store.directory / "inbox").glob("*.zip")):
        try:
            with zipfile.ZipFile(path) as archive:
                summary = Summary.model_validate_json(archive.read("record.json"))
                digests = {
                    s: Digest.from_bytes(archive.read(f"{s}.npz")) for s in summary.evaluations
                }
                checkpoint = archive.read("checkpoint.safetensors")
        except FileNotFoundError:  # Another sweep has collected it.
            continue
        store.add_run(Record(**dict(summary), digests=digests), checkpoint)
        path.unlink(missing_ok=True)
