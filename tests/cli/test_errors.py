"""The error messages and exit codes of `run`."""

import pytest

from czsl_bench.results import Store
from synthetic_data import run_method


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method imx", "Did you mean 'imax'?"),
        ("--dataset no/such/directory", "no file or directory no/such/directory"),
        ("--setting zz", "'zz' is not one of"),
        ("--set lrr=1", "Unknown key 'lrr'. Did you mean 'lr'?"),
        ("--set epochs=ten", "Cannot use epochs=ten"),
        ("--set lr=nan", "Cannot use lr=nan"),
        ("--set tau=0", "greater than 0"),
        ("--set schedule=cosine", "'one-cycle'"),
        ("--set preset=best", "Unknown preset 'best'"),
        ("--set epochs", "not KEY=VALUE"),
        ("--set pair_branch=true --semantics clip:tiny", "pair_branch needs"),
        ("--seed -1", "seed must be"),
        ("--top-k 99", "3 training pairs"),
        ("--device cuda:99", "Try --device cpu"),
        ("--device gpu", "Unknown device"),
        ("--precision half", "Unknown precision"),
        ("--semantics absent.txt", "no file or directory absent.txt"),
        ("--feasibility clip:tiny", "for the open world"),
        ("--setting ow --feasibility absent.npy", "There is no file absent.npy"),
        ("--method clip --backbone resnet18", "needs a text tower"),
        ("--method clip --semantics clip", "Leave out --semantics"),
    ],
)
def test_run_reports_invalid_argument_before_extraction(
    cli, image_dataset, cache_directory, arguments, message
):
    base_arguments = (
        "--method",
        "imax",
        "--dataset",
        image_dataset,
        "--backbone",
        "tiny",
        "--setting",
        "cw",
    )
    result = cli("run", *base_arguments, *arguments.split())
    assert result.exit_code != 0
    assert message in result.stderr
    assert result.stdout == ""
    assert not (cache_directory / "features").exists()


def test_run_reports_missing_image_names(cli, image_dataset):
    (image_dataset / "images/test-red-hat-0.png").unlink()
    result = cli("run", "--method", "clip", "--dataset", image_dataset, "--setting", "cw")
    assert "Missing images" in result.stderr
    assert "test-red-hat-0.png" in result.stderr


@pytest.mark.parametrize(
    ("method", "exit_code", "message"),
    [
        ("diverging", 1, "diverged in epoch 1: the 'attr' loss is"),
        ("greedy", 1, "--set batch_size"),
        ("interrupted", 130, "Interrupted"),
        ("misshapen", 1, "Misshapen.score returned shape"),
    ],
)
def test_run_failure_leaves_store_unchanged(
    cli, feature_dataset, built_models, method, exit_code, message
):
    (existing_record,) = run_method("linear", feature_dataset)
    result = cli("run", "--method", method, "--dataset", feature_dataset, "--setting", "cw")
    assert result.exit_code == exit_code
    assert message in result.stderr
    assert [summary.id for summary in Store().list_summaries()] == [existing_record.id]
