"""The resources that a run needs, logged before any download."""

import math

from czsl_bench.cache.downloads import is_fetched
from czsl_bench.cache.entries import reserve_space
from czsl_bench.runs.resolution import ResolvedPlugins
from czsl_bench.utils.files import get_cache_directory
from czsl_bench.utils.progress import format_bytes, log
from czsl_bench.utils.runtime import Runtime


def log_resource_estimate(plugins: ResolvedPlugins, runtime: Runtime) -> None:
    """It reads only the specs. It raises if the disk space is insufficient."""
    backbone, dataset, semantics = plugins.backbone, plugins.dataset, plugins.semantics
    log.info(f"Device: {runtime.describe_hardware()}, {runtime.precision}")
    if backbone.smaller and not runtime.is_cuda:
        log.info(
            f"On a CPU, {backbone.name} can take hours to encode a large dataset and days to "
            f"train on it. --backbone {backbone.smaller} is several times faster."
        )
    required = dict.fromkeys(spec.download for spec in (dataset, *semantics))
    downloads = [download for download in required if download and not is_fetched(download)]
    if not downloads:
        return  # The features' exact size is stated as soon as the dataset is open.
    transfers = [f"{download.name} {format_bytes(download.size)}" for download in downloads]
    if backbone.weights_size and (dataset.images or not dataset.download):
        size = format_bytes(backbone.weights_size)
        transfers.append(f"{backbone.name} {size}, unless Hugging Face's cache has it")
    disk = {download.name: download.unpacked for download in downloads}
    if dataset.download in downloads:
        names = {n for _, s in plugins.expected_searches for n in s.configs[0].needs().features}
        value_count = sum(math.prod(backbone.shapes.get(name, [0])) for name in names)
        disk["features"] = 2 * value_count * dataset.images
    parts = ", ".join(f"{name} {format_bytes(size)}" for name, size in disk.items() if size)
    log.info(f"Downloads: {', '.join(transfers)}")
    log.info(f"Disk: up to {format_bytes(sum(disk.values()))} in {get_cache_directory()} ({parts})")
    reserve_space(sum(disk.values()), "this run")
