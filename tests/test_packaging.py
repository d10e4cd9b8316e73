"""The wheels, and the discovery of installed plugins."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def build_and_unpack_wheel(project, site_directory):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", site_directory]
    subprocess.run(command, cwd=project, check=True)
    with zipfile.ZipFile(next(site_directory.glob("*.whl"))) as wheel:
        wheel.extractall(site_directory)
    return site_directory


def run_cli_with_packages(site_directory, *arguments):
    command = [sys.executable, "-m", "czsl_bench", *arguments, "--json"]
    paths = filter(None, [str(site_directory), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    output = subprocess.check_output(command, env=environment, cwd=site_directory)
    return [json.loads(line) for line in output.splitlines()]


def test_example_plugin_installs_and_learns(tmp_path):
    site_directory = build_and_unpack_wheel(ROOT / "plugins/example", tmp_path / "site")
    options = "--dataset stripes --backbone edges --semantics letters --set batch_size=16"
    (result,) = run_cli_with_packages(
        site_directory, "run", "--method=joint", "--setting=cw", *options.split()
    )
    assert min(result["metrics"][metric] for metric in ("seen", "unseen")) > 30  # Chance is 8.


def test_wheel_contains_every_package_file(tmp_path):
    site_directory = build_and_unpack_wheel(ROOT, tmp_path / "site")
    packages = ["harness/czsl_bench", "plugins/czsl_plugins"]
    packages += ["datasets/czsl_datasets", "leaderboard/czsl_leaderboard"]
    for package in (ROOT / name for name in packages):
        files = [f for f in package.rglob("*") if f.suffix not in ("", ".pyc")]
        assert files
        assert [
            f for f in files if not (site_directory / f.relative_to(package.parent)).exists()
        ] == []


def test_plugin_import_error_does_not_affect_other_plugins(tmp_path):
    dist_info = tmp_path / "broken-1.dist-info"
    dist_info.mkdir()
    (dist_info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (dist_info / "entry_points.txt").write_text("[czsl_bench]\nbroken = no_such_module\n")
    status = {
        row["name"]: row["status"] for row in run_cli_with_packages(tmp_path, "list", "plugins")
    }
    assert "no_such_module" in status.pop("broken")
    assert set(status.values()) == {"ok"}
