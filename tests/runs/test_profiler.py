"""The parameter counts, FLOPs and latency in a record."""

from synthetic_data import (
    run_method,
)


def test_profiler_matches_analytic_parameter_and_flop_counts(built_models):
    (record,) = run_method("linear", "demo", "ow", overrides={"epochs": 6, "batch_size": 32})
    method, tower = record.sizes["method"], record.sizes["backbone"]
    assert (method.parameters, method.flops) == (65 * 14, 2 * 64 * 14)
    block_flops = 2 * 17 * 12 * 64**2 + 4 * 17**2 * 64
    assert tower.flops == 2 * 16 * 192 * 64 + 2 * block_flops + 2 * 17 * 64**2
    assert 0 < method.milliseconds < tower.milliseconds
