"""Writes a new plugin's package."""

import re
from importlib.util import find_spec
from pathlib import Path

import jinja2

from czsl_bench import API_VERSION, BenchError, MethodSpec
from czsl_bench.plugins import get_method_sources, get_registry
from czsl_bench.utils import wrap_write_errors

_METHODS_PREFIX = "czsl_plugins.methods."


def new_plugin(name: str, *, start: str | None = None, parent: str | Path = ".") -> Path:
    """Create the package `parent/name`. With `start`, its method copies that built-in method."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name) or len(name) > 60:
        raise BenchError("Name it with letters and digits, and - or _ between them: my-method.")
    words = re.split("[-_]", name.lower().removeprefix("czsl-").removeprefix("czsl_"))
    directory, package = Path(parent, name), "_".join(["czsl", *words])
    if directory.exists() and (directory.is_file() or any(directory.iterdir())):
        raise BenchError(f"{directory} exists already. Choose another name.")
    if name in (spec.name for spec in get_registry().methods) or find_spec(package):
        raise BenchError(f"There is a method {name} or a package {package} already.")

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "template"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    environment.filters["literal"] = lambda value: (
        repr(value).replace("'", '"') if '"' not in repr(value) else repr(value)
    )
    class_name = "".join(map(str.capitalize, words)).lstrip("0123456789") + "Model"
    original = get_registry().methods.find(start) if start else None
    variables = {
        "name": name,
        "package": package,
        "class_name": class_name,
        "api": API_VERSION,
        "original": original,
    }
    variables["relocate"] = lambda target: target.replace(_METHODS_PREFIX, f"{package}.")
    output_paths = {"pyproject.toml": "pyproject.toml", "README.md": "README.md"}
    output_paths |= {"test.py": f"tests/test_{package}.py", "hooks.py": f"{package}/__init__.py"}
    output_paths |= {} if original else {"model.py": f"{package}/model.py"}
    files = {
        relative_path: environment.get_template(f"{template_name}.jinja").render(variables)
        for template_name, relative_path in output_paths.items()
    }
    files |= _copy_method_sources(original, package) if original else {}
    for relative_path, text in files.items():
        with wrap_write_errors(directory / relative_path):
            (directory / relative_path).write_text(text, "utf-8")
    return directory


def _copy_method_sources(method: MethodSpec, package: str) -> dict[str, str]:
    if not str(method.target).startswith(_METHODS_PREFIX):
        raise BenchError(f"--from takes a built-in method, and {method.name} is another plugin's.")
    sources = {
        module.replace(_METHODS_PREFIX, f"{package}.").replace(".", "/"): source
        for module, source in get_method_sources(method).items()
        if module.startswith(_METHODS_PREFIX)
    }
    files = {
        f"{path.rpartition('/')[0]}/__init__.py": "" for path in sources if path.count("/") > 1
    }
    for path, source in sources.items():
        is_package = (Path(__file__).parents[1] / "methods" / path.partition("/")[2]).is_dir()
        suffix = "/__init__.py" if is_package else ".py"
        files[path + suffix] = source.replace(_METHODS_PREFIX, f"{package}.")
    return files
