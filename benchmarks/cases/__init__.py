"""The benchmark cases by name. Each yields a line for each measurement."""

from benchmarks.cases import (
    classes,
    commands,
    contention,
    end_to_end,
    gpu,
    inputs,
    leaderboard,
    scoring,
    training,
)

CASES = {
    "metrics": scoring.measure_metrics,
    "cgqa": scoring.measure_cgqa_metrics,
    "thresholds": scoring.measure_threshold_selection,
    "scores": scoring.measure_scoring,
    "prompts": training.measure_prompt_encoding,
    "oga": training.measure_oga,
    "step": training.measure_frozen_step,
    "adapters": training.measure_adapter_step,
    "compcos": training.measure_compcos_epoch,
    "sylvester": classes.measure_sylvester_solver,
    "extraction": inputs.measure_extraction,
    "opening": inputs.measure_dataset_loading,
    "startup": inputs.measure_startup,
    "leaderboard": leaderboard.measure_site_build,
    "experiment": end_to_end.measure_experiment,
    "predict": end_to_end.measure_prediction,
    "commands": commands.measure_commands,
    "contention": contention.measure_contention,
    "gpu": gpu.measure_gpu_stages,
}
