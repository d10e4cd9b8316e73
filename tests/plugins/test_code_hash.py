"""The hash of a method's code."""

import sys
from dataclasses import replace

import stub_methods
from czsl_bench.plugins.code_hash import hash_code


def test_hash_code_covers_only_loaded_imports(tmp_path, monkeypatch):
    package = tmp_path / "hashed"
    package.mkdir()
    model_source = "from .parts import SIZE\nclass Model: pass\nclass Config: pass"
    sources = {"__init__": "", "model": model_source, "parts": "SIZE = 1", "other": ""}
    for name, source in sources.items():
        (package / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # A .pyc could hide a same-size edit.
    spec = replace(stub_methods.SPECS[0], target="hashed.model:Model", config="hashed.model:Config")

    def unload_package():
        for name in [name for name in sys.modules if name.partition(".")[0] == "hashed"]:
            del sys.modules[name]

    try:
        original_hashes = hash_code(spec)
        (package / "other.py").write_text("SIZE = 2")
        unload_package()
        assert hash_code(spec) == original_hashes

        (package / "parts.py").write_text("SIZE = 2")
        assert hash_code(spec) == original_hashes  # The previous `parts` is still loaded.
        unload_package()
        assert hash_code(spec) != original_hashes
    finally:
        unload_package()
