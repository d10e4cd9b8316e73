"""Renders the tables as a static site."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from czsl_bench.data import get_metric_title, get_setting
from czsl_bench.results import Store, describe_run, make_tables
from czsl_bench.utils import get_results_directory
from czsl_leaderboard import views
from czsl_leaderboard.published import load_surveys
from czsl_leaderboard.writer import write_site


def build_site(out: str | Path | None = None) -> Path:
    """Write the leaderboard of every run with test results, and return its `index.html`."""
    output_directory = Path(out).expanduser() if out else get_results_directory() / "site"
    tables, surveys = make_tables(Store().list_summaries()), load_surveys()
    environment = _create_environment()
    methods = views.gather_methods(tables, surveys)

    def make_page(template: str, **variables: Any) -> Callable[[], bytes]:
        render = partial(environment.get_template(f"{template}.html").render, **variables)
        return lambda: render().encode()

    pages = {"index.html": make_page("index", tables=tables, surveys=surveys, methods=methods)}
    pages |= {
        views.get_method_filename(method.name): make_page("method", method=method)
        for method in methods
    }
    for survey in surveys:
        measured = list(filter(survey.matches_table, tables))
        pages[views.get_survey_filename(survey)] = make_page(
            "survey", survey=survey, tables=measured
        )
    for table in tables:
        published = next((survey for survey in surveys if survey.matches_table(table)), None)
        pages[views.get_table_filename(table)] = make_page("table", table=table, survey=published)
        for ranking in table.rankings:
            for row in ranking.rows:
                context = {"table": table, "ranking": ranking, "row": row, "root": "../"}
                pages |= {
                    f"runs/{run.id}.html": make_page("run", run=run, **context) for run in row.runs
                }
    assets = [*(files("czsl_leaderboard") / "static").iterdir()]
    assets += [files("plotly") / "package_data" / "plotly.min.js"] if tables else []
    write_site(
        output_directory, pages | {f"static/{asset.name}": asset.read_bytes for asset in assets}
    )
    return output_directory / "index.html"


def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("czsl_leaderboard"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"views": views, "get_setting": get_setting, "root": ""}
    environment.globals["describe_run"] = describe_run
    environment.filters |= {"metric_title": get_metric_title, "two_decimals": "{:.2f}".format}
    return environment
