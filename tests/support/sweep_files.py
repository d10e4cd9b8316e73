"""Sweep files for the tests."""


def write_sweep(directory, text, encoding="utf-8"):
    path = directory / "sweep.toml"
    path.write_text(text, encoding)
    return path
