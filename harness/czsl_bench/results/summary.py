"""A record's fields as text, for the terminal and the site."""

from czsl_bench.data.constants import format_assignments
from czsl_bench.data.settings import get_setting
from czsl_bench.results.record import Summary


def describe_run(record: Summary) -> dict[str, str]:
    experiment, fit = record.experiment, record.fit
    method, dataset, backbone = experiment.method, experiment.dataset, experiment.backbone
    inputs = {"unseen pairs' names": fit.read_unseen_pairs, "test images": fit.read_test_images}
    transfer, budget = experiment.transfer, record.tuned_by
    fields = {
        "id": record.id,
        "method": f"{method.name} version {method.version}, source {method.source_hash}"
        * (not method.outside),
        "variant": method.variant,
        "origin": "outside scores, as their author describes them" * method.outside,
        "citation": method.citation,
        "dataset": f"{dataset.name}{' (generated)' * dataset.generated}, {dataset.fingerprint}",
        "blemishes": "\n".join(dataset.blemishes),
        "setting": f"{experiment.setting}, top-{experiment.top_k}, "
        f"protocol {experiment.protocol_version}",
        "backbone": f"{backbone.name}{' (stand-in)' * backbone.stand_in}, {fit.tuning}, "
        f"{fit.features} features, {experiment.precision}, weights {backbone.weights}",
        "semantics": ", ".join(source.name for source in experiment.semantics),
        "descriptions": experiment.descriptions and experiment.descriptions.name,
        "trained on": transfer
        and f"{transfer.trained_on}, {transfer.fingerprint}. Kept: {transfer.images[0]:,} of "
        f"{transfer.images[1]:,} images\nAttributes: {', '.join(transfer.attrs)}\n"
        f"Objects: {', '.join(transfer.objs)}",
        "prompts": fit.prompt_rule,
        "filter": f"{experiment.feasibility.name}, threshold {record.feasibility_threshold:.4f}"
        if experiment.feasibility and record.feasibility_threshold is not None
        else experiment.feasibility and experiment.feasibility.name,
        "also read": ", ".join(name for name, was_read in inputs.items() if was_read),
        "config": " ".join(format_assignments(dict(sorted(experiment.config.items())))),
        "chosen": " ".join(f"{key}={value}" for key, value in fit.chosen.items()),
        "search": f"{len(fit.trials):,} trials" if fit.trials else None,
        "tuning": budget
        and f"{budget.trials} trials of {', '.join(budget.space)}, {budget.pruned} pruned, "
        f"{budget.epochs:,} epochs",
        "calibration": f"{record.bias:.4g}"
        if get_setting(experiment.setting).is_calibrated
        else None,
        "seed": str(record.seed),
        "epoch": f"{fit.best_epoch} of {len(fit.history)}" if fit.best_epoch else None,
        "tag": experiment.tag,
        "rescored from": record.rescored_from,
        "finished": f"{record.finished:%Y-%m-%d %H:%M} UTC",
        "hardware": record.hardware,
        "libraries": ", ".join(
            f"{name} {version}" for name, version in sorted(record.libraries.items())
        ),
        "cost": ", ".join(
            f"{stage} {cost.seconds:.1f} s ({cost.peak_memory_mb:,.0f} MB)"
            for stage, cost in sorted(record.stages.items())
        ),
        "size": "\n".join(
            f"{part}: {size.parameters / 1e6:,.2f} M parameters; {size.flops / 1e9:,.3f} GFLOPs "
            f"and {size.milliseconds:,.2f} ms an image"
            for part, size in record.sizes.items()
        ),
        "command": record.command,
    }
    return {name: text for name, text in fields.items() if text}
