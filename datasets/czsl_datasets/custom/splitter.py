"""A seeded compositional split. It depends on the rows' contents, and not on their order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from czsl_bench import BenchError
from czsl_bench.data import NamedPair
from czsl_datasets.rows import Row

_MAX_ATTEMPTS = 50


@dataclass(frozen=True)
class SplitConfig:
    seed: int = 0
    unseen: float = 0.3
    """The fraction of pairs excluded from training, half for validation and half for test."""
    held_out: float = 0.3
    """The fraction of the seen pairs' images excluded from training, divided likewise."""

    def __post_init__(self) -> None:
        if not (0 < self.unseen < 1 and 0 < self.held_out < 1):
            raise BenchError("The fractions --unseen and --held-out must lie between 0 and 1.")
        if self.seed < 0:
            raise BenchError(f"The seed must not be negative, as {self.seed} is.")


def split_rows(
    rows: Sequence[Row], content_keys: Mapping[str, str], config: SplitConfig
) -> list[Row]:
    """Return one row per distinct value of `content_keys` (by image id), with its `set` assigned.

    Every attribute and object is in training. Validation and test each have images of seen pairs,
    and their unseen pairs are disjoint.
    """
    rng = Random(config.seed)
    by_content = {content_keys[row.image]: row for row in shuffle_items(sorted(rows), rng)}
    by_pair: dict[NamedPair, list[Row]] = defaultdict(list)
    for row in by_content.values():
        by_pair[row.attr, row.obj].append(row)

    for _ in range(_MAX_ATTEMPTS):  # Only a tiny dataset needs a retry.
        unseen = _choose_unseen(sorted(by_pair), config.unseen, rng)
        seen = [by_pair[pair] for pair in sorted(by_pair.keys() - set(unseen))]
        held_out = _choose_held_out(seen, config.held_out, rng)
        if len(unseen) >= 2 and len(held_out) >= 2:
            break
    else:
        raise BenchError(
            f"These {len(by_pair):,} pairs cannot be split. "
            + (
                "Two must stay out of training while each attribute and object stays in it, so "
                "more attributes must occur with several objects."
                if len(unseen) < 2
                else "The pairs in training need more than one picture each."
            )
        )
    splits = {row: ("val", "test")[index % 2] for index, row in enumerate(held_out)}
    for index, pair in enumerate(unseen):
        splits |= dict.fromkeys(by_pair[pair], ("val", "test")[index % 2])
    return [row._replace(set=splits.get(row, "train")) for row in sorted(by_content.values())]


def _choose_unseen(pairs: Sequence[NamedPair], fraction: float, rng: Random) -> list[NamedPair]:
    """Draw `fraction` of `pairs`, leaving at least one pair of each attribute and object."""
    attrs, objs = Counter(a for a, _ in pairs), Counter(o for _, o in pairs)
    unseen: list[NamedPair] = []
    for attr, obj in shuffle_items(pairs, rng):
        if len(unseen) < max(round(fraction * len(pairs)), 2) and attrs[attr] > 1 and objs[obj] > 1:
            unseen.append((attr, obj))
            attrs[attr] -= 1
            objs[obj] -= 1
    return unseen


def _choose_held_out(seen: Sequence[Sequence[Row]], fraction: float, rng: Random) -> list[Row]:
    """Draw about `fraction` of each pair's rows, never its first. The result is grouped by pair."""
    quantiles = {
        row: (rank + offset) / len(pair_rows)
        for pair_rows in seen
        for offset in [rng.random()]
        for rank, row in enumerate(pair_rows[1:])
    }
    count = max(round(fraction * sum(map(len, seen))), 2)
    chosen = set(sorted(quantiles, key=quantiles.__getitem__)[:count])
    return [row for row in quantiles if row in chosen]


def shuffle_items[T](items: Iterable[T], rng: Random) -> list[T]:
    """Return a shuffled list. `random()` is stable across Python versions; `shuffle()` is not."""
    return sorted(items, key=lambda _: rng.random())
