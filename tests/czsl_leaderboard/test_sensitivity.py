"""`plot`: a metric against one configuration key."""

import numpy as np
import pytest

from czsl_bench import BenchError
from czsl_leaderboard.sensitivity import plot_sensitivity
from leaderboard_data import make_record, store_records


def test_plot_sensitivity_groups_runs_that_differ_only_in_key(tmp_path):
    runs = store_records(
        *(
            make_record(val=lr, seed=seed, changes={"lr": lr, "oga": oga})
            for lr in (0.01, 2)
            for oga in (True, False)
            for seed in range(3)
        )
    )
    store_records(make_record("unswept", changes={"lr": 1}))
    points = plot_sensitivity("lr", tmp_path / "lr.png")
    assert sorted(set(points.line)) == ["linear, toy, cw, oga=false", "linear, toy, cw, oga=true"]
    aucs = [record.evaluations["val"].metrics["auc"] for record in runs[-3:]]
    point = points[(points.value == 2) & points.line.str.endswith("false")].iloc[0]
    assert [point["mean"], point.deviation] == pytest.approx([np.mean(aucs), np.std(aucs, ddof=1)])
    assert len(plot_sensitivity("oga", tmp_path / "oga.pdf", split="test", metric="hm")) == 4
    with pytest.raises(BenchError, match="Did you mean 'oga'"):
        plot_sensitivity("ogaa", tmp_path / "x.png")
