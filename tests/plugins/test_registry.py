"""The registration of conflicting and invalid plugins."""

import sys
from dataclasses import replace
from types import ModuleType

import pytest

import stub_methods
from czsl_bench import BenchError, hookimpl, load_plugin
from czsl_bench.plugins.registry import Registry, get_registry


def test_registry_reports_both_plugins_of_duplicate_name(register_plugin):
    register_plugin(methods=[replace(stub_methods.SPECS[0], name="imax")])
    with pytest.raises(BenchError, match="claimed by czsl_plugins and test-plugin-1"):
        get_registry().methods.find("imax")
    assert get_registry().methods.find("clip").name == "clip"


@pytest.mark.parametrize(
    ("plugin", "reason"),
    [
        ({"CZSL_API": 2}, "version 2 of the plugin API"),
        ({"czsl_methods": hookimpl(lambda: 1 / 0)}, "ZeroDivisionError"),
        ({"czsl_methods": hookimpl(lambda: ["imax"])}, "a list of MethodSpec"),
        ({"czsl_methods": hookimpl(lambda: sys.exit(3))}, "SystemExit"),
        ({"czsl_method": hookimpl(lambda: None)}, "unknown hook 'czsl_method'"),
    ],
)
def test_registry_skips_plugin_with_invalid_hook(plugin, reason):
    registry, module = Registry(), ModuleType("broken")
    vars(module).update(plugin)
    assert reason in registry.add("broken", lambda: module)
    assert registry.methods.find("imax").name == "imax"


def test_load_plugin_reports_invalid_file(tmp_path, cli):
    for name in ("json.py", "typo.py"):
        (tmp_path / name).write_text("def (")
    with pytest.raises(BenchError, match="a module json already"):
        load_plugin(tmp_path / "json.py")
    assert "SyntaxError" in cli("list", "methods", "--plugin", tmp_path / "typo.py").stderr
    assert "no Python file" in cli("--plugin", tmp_path / "none.py", "list", "methods").stderr
