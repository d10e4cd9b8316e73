"""The code blocks of `docs/tutorial.md`, run verbatim."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from czsl_bench.results import Store

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text("utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
def test_tutorial_adds_method_to_leaderboard(tmp_path, results_directory):
    venv.create(tmp_path / "env")  # It reads this environment's packages via a .pth file.
    (site_packages,) = tmp_path.glob("env/lib/*/site-packages")
    (site_packages / "parent.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    (tmp_path / "idea.py").write_text(re.search(r"```python\n(.*?)```", TUTORIAL, re.S)[1])
    script = 'pip() { python -m pip "$@" -q --no-index --no-build-isolation; }\n'
    script += 'czsl-bench() { python -m czsl_bench "$@"; }\n'
    script += "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S))
    path = f"{tmp_path}/env/bin{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )

    runs = Store().list_summaries()
    assert [run.experiment.method.name for run in runs] == ["my-method", "my-method", "probes"]
    assert all(run.evaluation.metrics["seen"] > 20 for run in runs)  # Chance is 3.
    assert "--plugin" in runs[2].command
    assert "my-method" in (results_directory / "site" / "index.html").read_text("utf-8")
    assert len((tmp_path / "my-method/czsl_my_method/model.py").read_text().splitlines()) < 40
