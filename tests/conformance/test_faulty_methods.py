"""`plugin check` reports each fault of `faulty_methods`."""

import pytest

import faulty_methods
from czsl_bench import check_method


@pytest.mark.parametrize(
    ("model", "check", "advice"),
    faulty_methods.FAULTS,
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_check_method_fails_only_expected_check(model, check, advice, register_plugin, cli):
    register_plugin(methods=[faulty_methods.make_spec(model)])
    checks = check_method("faulty", settings=["ow"])
    failed = checks[checks.status == "FAILED"]
    assert failed.check.tolist() == [check]
    assert advice in failed.advice.item()


def test_plugin_check_prints_advice_once(register_plugin, cli):
    register_plugin(methods=[faulty_methods.make_spec(faulty_methods.UnregisteredState)])
    result = cli("plugin", "check", "faulty")
    assert result.exit_code == 1
    assert ["checkpoint", "FAILED", "FAILED"] in map(str.split, result.stdout.splitlines())
    assert result.stderr.count("nn.Buffer") == 1
