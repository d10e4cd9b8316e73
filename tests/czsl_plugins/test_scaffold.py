"""`plugin new`."""

import importlib
import re

import pytest

from czsl_bench import BenchError
from czsl_bench.plugins import get_method_sources, get_registry
from czsl_plugins.authoring.scaffold import new_plugin


@pytest.mark.parametrize("spec", list(get_registry().methods), ids=lambda spec: spec.name)
def test_new_plugin_copy_of_builtin_is_self_contained(spec, tmp_path, monkeypatch):
    name = f"copy-{re.sub('[^a-z]', '', spec.name)}"
    monkeypatch.syspath_prepend(new_plugin(name, start=spec.name, parent=tmp_path))
    (copy,) = importlib.import_module(f"czsl_{name.replace('-', '_')}").czsl_methods()
    assert (copy.name, copy.names, copy.settings) == (name, spec.names, spec.settings)
    assert copy.load().__module__.startswith("czsl_copy_")
    assert copy.load_config()().model_dump() == spec.load_config()().model_dump()
    assert not any("czsl_plugins" in source for source in get_method_sources(copy).values())


@pytest.mark.parametrize("name", ["imax", "bench", "a b", "../x", "3d", "", "existing"])
def test_new_plugin_rejects_invalid_name(name, tmp_path):
    (tmp_path / "existing").write_text("content")
    with pytest.raises(BenchError):
        new_plugin(name, parent=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["existing"]
