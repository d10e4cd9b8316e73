"""Redaction of local paths."""

import pytest

from czsl_bench.results.redaction import redact_command, redact_paths, redact_run_config


@pytest.mark.parametrize(
    "text",
    [
        "/home/ann lee/w.pt",
        "~ann/w.pt",
        "C:\\Users\\ann\\w.pt",
        "\\\\ann-pc\\s\\w.pt",
        "file:///home/ann/w.pt",
        "from /home/ann/w.pt, twice",
        "timm:local-dir:/home/ann/w.pt",
    ],
)
def test_redact_paths_is_idempotent_and_keeps_paths_distinct(text):
    redacted = redact_paths({"key": [text]})
    assert "ann" not in str(redacted)
    assert "w.pt#" in str(redacted)
    assert redact_paths(redacted) == redacted != redact_paths({"key": [text.replace("ann", "bob")]})


def test_redaction_preserves_text_that_is_not_a_path():
    for text in ("ViT-B/32", "https://a.org/b/c", "a / b", "1/2/3", "</b></i>", "hf-hub:a/b"):
        assert redact_paths(text) == text
    command = "run --dataset ../ann/shoes/ --semantics clip:open_clip:a/b --set 'w=/home/a b/w'"
    assert redact_command(command).startswith(
        "run --dataset shoes --semantics clip:open_clip:a/b --set 'w=w#"
    )


def test_redaction_covers_the_argument_of_a_family():
    config = {
        "dataset": "lmdb:/home/alice/shoes",
        "semantics": ["/home/alice/glove.txt", "clip:tiny"],
    }
    redacted = redact_run_config(config)
    assert "alice" not in str(redacted)
    assert redacted["semantics"] == ["glove.txt", "clip:tiny"]
