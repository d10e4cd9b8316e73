"""The expansion, validation and filtering of sweep files."""

import pytest

import czsl_bench
from czsl_bench import BenchError, plan_sweep
from czsl_leaderboard.papers import paper_sweeps
from sweep_files import write_sweep


def test_plan_sweep_expands_combinations_and_groups_shared_fits(
    tmp_path, image_dataset, results_directory
):
    text = """
    datasets = "pictures"  # Relative to the sweep file.
    backbone = "tiny"
    settings = ["cw", "ow"]
    seeds = [0, 1]
    [[runs]]
    methods = ["clip", "compcos"]
    semantics = "random"
    [[runs]]
    methods = "imax"
    overrides = [{}, { oga = false }, {}]
    grid = { beta = [0.7, 2] }
    """
    plan = plan_sweep(write_sweep(tmp_path, text, "utf-8-sig"))
    assert plan.groupby("method").size().to_dict() == {"clip": 4, "compcos": 4, "imax": 16}
    assert plan.job.max() == 2 * (2 + 2)  # Scoring keys and settings stay in one job.
    assert plan[plan.method == "clip"].semantics.tolist() == [()] * 4
    assert len(plan_sweep(write_sweep(tmp_path, text), seeds=[5], settings=["ow"])) == 6
    assert not results_directory.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods = [", "not TOML"),
        ("metods = 'clip'", "Did you mean 'methods'"),
        ("methods = []", "methods: .*at least 1"),
        ("method = 'clip'\nmethods = 'csp'", "two spellings"),
        ("methods = ['imx', 'clip', 'cps']", "(?s)Did you mean 'imax'.*Unknown method 'cps'"),
        ("methods = 'imax'\ngrid = { lr = [1, -1], bata = 1 }", "Did you mean 'beta'"),
        ("methods = 'imax'\ngrid = { lr = [1, -1] }", "lr=-1"),
        ("methods = 'cla'\nsemantics = 'none.txt'", "no file or directory none.txt"),
        ("methods = 'clip'\ntop_k = 99", "top-k must be"),
        ("methods = 'clip'\nprecision = 'half'", "Unknown precision"),
        ("methods = 'clip'\nseeds = 0.5", "seeds: "),
        (f"methods = 'imax'\nseeds = {[*range(400)]}\ngrid.epochs = {[*range(400)]}", "limit"),
    ],
    ids=range(12),
)
def test_sweep_rejects_invalid_file_before_any_job(text, message, tmp_path, results_directory):
    with pytest.raises(BenchError, match=message):
        czsl_bench.sweep(write_sweep(tmp_path, f"datasets = 'demo'\nsettings = 'cw'\n{text}"))
    assert not results_directory.exists()


def test_plan_sweep_only_matches_any_value_of_every_key():
    only = {"method": ["clip", "ade"], "dataset": "cgqa"}
    plan = plan_sweep(*paper_sweeps("imax-table2"), only=only, seeds=[0])
    assert plan[["method", "dataset", "backbone"]].drop_duplicates().to_numpy().tolist() == [
        ["ade", "cgqa", "vit-b16-dino"],
        ["clip", "cgqa", "clip-vit-l14"],
    ]


@pytest.mark.parametrize(
    ("only", "message"),
    [
        ({"backbone": "resnet-18"}, "Did you mean 'resnet18'"),
        ({"seed": "0"}, "Choose from: backbone, dataset, method"),
        ({"method": "clip", "backbone": "resnet18"}, "has method=clip and backbone=resnet18"),
    ],
)
def test_plan_sweep_rejects_empty_selection(only, message):
    with pytest.raises(BenchError, match=message):
        plan_sweep(*paper_sweeps("imax-table2"), only=only)
