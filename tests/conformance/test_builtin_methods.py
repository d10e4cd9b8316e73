"""Every built-in method passes `plugin check` and learns the demo dataset."""

import pytest

import czsl_bench
from czsl_bench import check_method
from czsl_bench.data import PAIR_SETTINGS
from czsl_bench.plugins import get_registry
from synthetic_data import run_method

QUICK_OVERRIDES = {
    "epochs": 10,
    "patience": 0,
    "batch_size": 32,
    "lr": 3e-3,
    "schedule": "constant",
}
QUICK_OVERRIDES |= {"tune": "frozen", "augment": "none", "accumulate": 1, "milestones": ()}
METHOD_OVERRIDES = {
    "cge": {"graph_width": 128, "image_layers": 2},
    "co-cge": {"image_layers": 2, "warm_up": 3},
    "tmn": {"modules": 4, "negatives": 10},
    "symnet": {"width": 32, "hidden": 64},
    **{name: {"width": 64} for name in ("attop", "canet", "compcos", "le+", "cot")},
    "scen": {"width": 64, "scale": 20, "primitive_weight": 0.1},
    "ade": {"width": 64, "epochs": 4},
    "oadis": {"width": 64, "channels": 64},
    "dfsp": {"epochs": 5},
    "plid": {"views": 2, "epochs": 5},
    "coop": {"lr": 0.03},
    "csp": {"lr": 0.03},
    "troika": {"layers": 1, "epochs": 5},
    "gaussian": {"shrink": 0.3, "blend": 0.03, "prior": 1.5},
    "sje": {"lr": 0.1},
    "latem": {"lr": 0.3, "matrices": 2},
    "sync": {"log2_lam": -20},
    "sp": {"log2_lam": -20, "sigma": 1},
    **{name: {"sigma": 10} for name in ("cla", "kmeans")},
    **{name: {"lam": 1} for name in ("eszsl", "dmap")},
}
CASES = [(spec.name, setting, {}) for spec in get_registry().methods for setting in spec.settings]
CASES += [("dfsp", "ow", {"fusion": fusion, "epochs": 3}) for fusion in ("i2t", "BiF")]
CHANCE_ACCURACY = {"cw": 3, "ow": 3, "zsl": 8, "gzsl": 3}


@pytest.mark.parametrize(
    ("method", "setting", "variant"), CASES, ids=lambda value: value and str(value)
)
def test_method_passes_checks_and_learns(method, setting, variant):
    spec = get_registry().methods.find(method)
    is_trained = issubclass(spec.load_config(), czsl_bench.TrainingConfig)
    overrides = (QUICK_OVERRIDES if is_trained else {}) | METHOD_OVERRIDES.get(method, {}) | variant
    check_overrides = {"epochs": 1, "batch_size": 240} if is_trained else {}
    checks = check_method(method, settings=[setting], overrides=overrides | check_overrides)
    assert checks[checks.status != "ok"].advice.tolist() == []

    is_compositional = setting in PAIR_SETTINGS
    options = {"semantics": "random"} if spec.names == "vectors" and is_compositional else {}
    dataset = "demo" if is_compositional else "demo-classes"
    (record,) = run_method(
        method, dataset, setting, overrides=overrides, precision="float32", **options
    )
    if method != "clip":  # The `tiny` backbone has random weights.
        metrics = record.evaluation.metrics
        assert metrics.get("seen", metrics.get("top1")) > 12 + 2 * CHANCE_ACCURACY[setting]
