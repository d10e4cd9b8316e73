"""Exports records as JSON, and validates every field of an imported one."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NoReturn

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from czsl_bench.data.constants import Split
from czsl_bench.data.dataset import Vocabulary
from czsl_bench.data.settings import get_setting
from czsl_bench.protocol.digest import NO_PAIR, Digest, TopK
from czsl_bench.protocol.metrics import PROTOCOL_VERSION, find_best_bias
from czsl_bench.results.record import FORMAT, Evaluation, Experiment, Record, Summary
from czsl_bench.utils.errors import BenchError

MAX_BYTES = 1_000_000_000
_WHITESPACE = re.compile(r"\s*")

Pair = Annotated[int, Field(ge=NO_PAIR, lt=1 << 62)]


class _TopKJson(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    scores: list[list[Annotated[float, Field(gt=-1e300, lt=1e300)] | None]]
    """None for −∞."""
    pairs: list[list[Pair]]


class _DigestJson(BaseModel):
    attrs: tuple[str, ...] = Field(min_length=1)
    objs: tuple[str, ...] = Field(min_length=1)
    image_ids: tuple[Annotated[str, Field(max_length=1024)], ...] = Field(min_length=1)
    labels: list[Pair]
    label_is_seen: list[bool]
    seen: _TopKJson
    unseen: _TopKJson


class _DigestsJson(BaseModel):
    digests: dict[Split, _DigestJson]


def to_json(record: Record) -> str:
    """Serialise `record`, with its paths redacted, as one line of JSON."""

    def dump_top_k(top: TopK) -> dict[str, Any]:
        scores = np.where(top.pairs == NO_PAIR, None, top.scores.astype(object))  # type: ignore[call-overload]
        return {"scores": scores.tolist(), "pairs": top.pairs.tolist()}

    digests = {
        split: {
            **vars(digest.vocabulary),
            "image_ids": digest.image_ids,
            "labels": digest.labels.tolist(),
            "label_is_seen": digest.label_is_seen.tolist(),
            "seen": dump_top_k(digest.seen),
            "unseen": dump_top_k(digest.unseen),
        }
        for split, digest in record.digests.items()
    }
    document = record.public().as_json() | {"digests": digests}
    return json.dumps(document, separators=(",", ":")) + "\n"


def read_records(path: Path) -> Iterator[Record]:
    """Yield the verified records of a file of JSON objects or arrays of them."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise BenchError(f"{path} has {size:,} bytes. The limit is {MAX_BYTES:,}.")
    data, decoder = path.read_bytes(), json.JSONDecoder(parse_constant=_reject_constant)
    try:
        text, position = data.decode(json.detect_encoding(data)).strip(), 0
        while not position or position < len(text):
            value, end = decoder.raw_decode(text, position)
            position = end + len(_WHITESPACE.match(text, end)[0])  # type: ignore[index]
            yield from map(_verify_record, value if isinstance(value, list) else [value])
    except ValidationError as error:
        fault = error.errors()[0]
        location = ".".join(map(str, fault["loc"])) or "its content"
        raise BenchError(f"{path} is no valid record: {location}: {fault['msg']}.") from None
    except (ValueError, RuntimeError) as error:
        raise BenchError(f"{path} is no valid record: {error}.") from None


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"it holds {name}")


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _verify_record(value: Any) -> Record:
    version = value.get("format") if isinstance(value, dict) else None
    _require(isinstance(version, int | float), "it is not as `results export` wrote it")
    _require(version in range(FORMAT + 1), "its format is newer. Upgrade czsl-bench")
    summary = Summary.model_validate({k: field for k, field in value.items() if k != "digests"})
    summary.model_dump_json()  # Raises on what cannot be stored, such as a lone surrogate.
    experiment, splits = summary.experiment, _DigestsJson.model_validate(value).digests
    _require(experiment.protocol_version == PROTOCOL_VERSION, "its protocol is another version")
    _require(
        summary.id == experiment.compute_run_id(summary.seed),
        "its id is not that of its experiment",
    )
    required_splits = (
        {experiment.split}
        if experiment.method.outside or experiment.transfer
        else {"val", experiment.split}
    )
    _require(required_splits <= splits.keys() == summary.evaluations.keys(), "it lacks a split")
    digests = {split: _parse_digest(digest, experiment) for split, digest in splits.items()}
    if get_setting(experiment.setting).is_calibrated:
        expected_bias = 0 if experiment.method.outside else find_best_bias(digests["val"])
        _require(
            math.isclose(summary.bias, expected_bias), "its bias is not the best on validation"
        )

    evaluations = {
        split: Evaluation.from_digest(digest, summary.bias) for split, digest in digests.items()
    }
    for split, evaluation in evaluations.items():
        for name, actual in evaluation.metrics.items():
            stated = summary.evaluations[split].metrics.get(name, math.nan)
            _require(
                abs(stated - actual) < 1e-6,
                f"{summary.id} states a {split} {name} of {stated}, but its digest gives {actual}",
            )
    return Record.model_validate(dict(summary.public(), evaluations=evaluations, digests=digests))


def _parse_digest(data: _DigestJson, experiment: Experiment) -> Digest:
    vocabulary = Vocabulary(data.attrs, data.objs)
    labels = np.array(data.labels)
    is_seen = np.array(data.label_is_seen)
    shape = len(data.image_ids), experiment.top_k

    def parse_top_k(group: _TopKJson) -> TopK:
        scores, pairs = np.array(group.scores, float), np.array(group.pairs, np.int64)
        _require(scores.shape == pairs.shape == shape, "a digest's lists differ in length")
        _require(np.array_equal(np.isnan(scores), pairs == NO_PAIR), "a score lacks its pair")
        top = TopK.from_scores(np.where(pairs == NO_PAIR, -np.inf, scores), pairs, shape[1])
        _require(np.array_equal(top.pairs, pairs), "a digest's candidates are out of order")
        return top

    seen, unseen = parse_top_k(data.seen), parse_top_k(data.unseen)
    _require(labels.shape == is_seen.shape == shape[:1], "a digest's lists differ in length")
    groups = [np.append(g.pairs, labels[m]) for g, m in ((seen, is_seen), (unseen, ~is_seen))]
    all_pairs = np.concatenate(groups)
    _require(
        labels.min() >= 0 and all_pairs.max() < vocabulary.pair_count, "a pair is out of range"
    )
    _require(
        (np.intersect1d(groups[0], groups[1]) == NO_PAIR).all(), "a pair is both seen and unseen"
    )
    setting = get_setting(experiment.setting)
    matches_setting = vocabulary.is_compositional == setting.is_compositional
    matches_setting &= is_seen.any() == setting.has_seen_candidates and not is_seen.all()
    _require(matches_setting, f"a digest is not of the setting {experiment.setting}")
    return Digest(vocabulary, data.image_ids, labels, is_seen, seen, unseen)
