"""The files of the generated site."""

import json
import re
from dataclasses import replace
from html import escape
from statistics import mean, stdev

import pytest

from czsl_bench import BenchError, delete_results
from czsl_bench.results import Store
from czsl_leaderboard import views
from czsl_leaderboard.published import load_surveys, read_published_csv
from czsl_leaderboard.site import build_site
from czsl_leaderboard.writer import MANIFEST
from leaderboard_data import (
    DATASET,
    INJECTION_TEXT,
    make_injection_records,
    make_record,
    store_records,
)
from synthetic_data import run_method


def read_files(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


def read_table_page(index_path):
    return next(index_path.parent.glob("table-*")).read_text("utf-8")


def test_table_page_shows_means_deviations_and_ties():
    runs = store_records(
        *(
            make_record(name, test=margin, seed=seed)
            for name, margin in {"a": 2, "b": 1.99, "c": 1}.items()
            for seed in range(3)
        )
    )
    store_records(runs[0])  # A repeated seed counts once.
    aucs, page = (
        [record.evaluation.metrics["auc"] for record in runs[:3]],
        read_table_page(build_site()),
    )
    assert f"{mean(aucs):.2f} <small>±&nbsp;{stdev(aucs):.2f}" in page
    ranks = re.findall(r'<td class="rank">(\d)( <abbr)?', page)
    assert [(rank, bool(tie)) for rank, tie in ranks] == [("1", False), ("2", True), ("3", False)]


def test_site_lists_all_published_results_with_empty_database(results_directory):
    pages = read_files(build_site().parent)
    figures = [figure for survey in load_surveys() for figure in survey.results]
    assert len(figures) == 253 + 94
    for survey in load_surveys():
        page = pages[views.get_survey_filename(survey)].decode()
        assert page.count('rel="noreferrer"') == len(survey.results)
        assert ("filter is unknown" in page) == (survey.setting == "ow")
    assert b'href="https://arxiv.org/abs/2510.20162"' in pages["method-tomcat.html"]
    assert b"pair_branch=false" in pages["method-imax.html"]
    assert not (results_directory / "results.sqlite").exists()


def test_published_csv_matches_collected_data(shared_data):
    lines = (shared_data / "reported-czsl.csv").read_text("utf-8").splitlines()
    assert [",".join(row.values()) for row in read_published_csv("czsl")] == lines[1:]


def test_site_shows_difference_only_for_matching_backbone_and_tuning():
    data = replace(DATASET, name="mit-states", benchmark="mit-states")
    configurations = [
        ("imax", "resnet18", {}),
        ("imax", "tiny", {}),
        ("troika", "clip-vit-l14", {}),
    ]
    configurations += [("dfsp", "clip-vit-l14", {"fusion": "t2i"})]
    imax, _, _, dfsp = store_records(
        *(
            make_record(method, data=data, backbone=backbone, config=config)
            for method, backbone, config in configurations
        )
    )
    measured, published = read_table_page(build_site()).split('id="published"')
    differences = [
        f"{record.evaluation.metrics['auc'] - figure:+.2f}"
        for record, figure in ((imax, 6.2), (dfsp, 20.6))
    ]
    assert re.findall(r"</a> \(([+-][\d.]+)\)", published) == differences
    assert "CANet" in published
    assert "CANet" not in measured


def test_site_escapes_user_text(results_directory):
    store_records(*make_injection_records())
    pages = read_files(build_site().parent)
    assert all(re.fullmatch(r"(runs/|static/)?[a-z0-9.-]+", name) for name in pages)
    assert escape(INJECTION_TEXT[:40]) in read_table_page(results_directory / "site" / "index.html")
    assert not any(b"<img" in page for name, page in pages.items() if name.endswith(".html"))
    assert len({views.make_slug(name) for name in ("le+", "le", "LE", "le-", "", "+")}) == 6


def test_site_contains_no_local_paths(image_dataset, built_models, tmp_path):
    run_method("linear", image_dataset, tag=f"from {tmp_path}/notes")
    assert not any(
        tmp_path.name.encode() in page for page in read_files(build_site().parent).values()
    )


def test_site_rebuild_is_deterministic_and_deletes_only_generated_files(tmp_path):
    kept, deleted = store_records(make_record(), make_record("other"))
    first = read_files(build_site(output_directory := tmp_path / "out").parent)
    assert read_files(build_site(tmp_path / "again").parent) == first
    user_files = [output_directory / "runs" / "mine.html", tmp_path / "outside"]
    for file in user_files:
        file.write_text("mine")
    (output_directory / MANIFEST).write_text(
        (output_directory / MANIFEST).read_text() + f"../outside\n{user_files[1]}\n"
    )
    delete_results(deleted.id)
    after = read_files(build_site(output_directory).parent)
    assert first.keys() - after.keys() == {f"runs/{deleted.id}.html", "method-other.html"}
    assert f"runs/{kept.id}.html" in after
    assert all(file.read_text() == "mine" for file in user_files)


def test_build_site_does_not_overwrite_user_file(tmp_path):
    (tmp_path / "index.html").write_text("my home page")
    with pytest.raises(BenchError, match=r"did not write: index\.html"):
        build_site(tmp_path)
    assert read_files(tmp_path) == {"index.html": b"my home page"}


def test_demo_trains_models_and_prints_index_path(cli, results_directory):
    index_path = results_directory / "site" / "index.html"
    assert cli("demo").stdout.rstrip().endswith(str(index_path))
    for summary in Store().list_summaries():
        page = (index_path.parent / "runs" / f"{summary.id}.html").read_text("utf-8")
        assert f"{summary.evaluation.metrics['auc']:.2f}" in page
    assert "generated data" in index_path.read_text("utf-8")
    assert "stand-in" in index_path.read_text("utf-8")

    rows = map(json.loads, cli("demo", "--json").stdout.splitlines())
    hm = {
        (row["method"], row["setting"], len(row["changes"])): row["metrics"]["hm"] for row in rows
    }
    assert hm["imax", "cw", 1] > 50 > 10 > hm["clip", "cw", 0]
