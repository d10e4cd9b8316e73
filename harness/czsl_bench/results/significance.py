"""Significance test for the difference between two results."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from czsl_bench.results.record import Evaluation

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Estimate:
    """A ranking metric's value for each seed, and its bootstrap resamples averaged over seeds."""

    values: Sequence[float]
    resamples: NDArray[np.float32]

    @classmethod
    def from_evaluations(cls, runs: Sequence[Evaluation], metric: str) -> Estimate:
        resamples = sum(np.frombuffer(run.resamples, "<f4") for run in runs) / len(runs)
        return cls([run.metrics[metric] for run in runs], np.asarray(resamples, np.float32))


@dataclass(frozen=True)
class Difference:
    difference: float
    low: float
    high: float
    p: float

    @classmethod
    def from_estimates(cls, a: Estimate, b: Estimate) -> Difference:
        """Welch's test. The variance is the paired bootstrap's plus each side's across seeds."""
        from scipy.special import stdtr, stdtrit

        difference = fmean(a.values) - fmean(b.values)
        components = [(float((a.resamples - b.resamples).var()), len(a.resamples) - 1)]
        for values in (a.values, b.values):
            if (count := len(values)) > 1:
                components.append((float(np.var(values, ddof=1)) / count, count - 1))
        variance = sum(term for term, _ in components)
        if variance < 1e-12:
            return cls(difference, difference, difference, float(abs(difference) < 1e-6))
        degrees_of_freedom = variance**2 / sum(term**2 / degrees for term, degrees in components)
        standard_error = math.sqrt(variance)
        half_width = float(stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2)) * standard_error
        p = 2 * float(stdtr(degrees_of_freedom, -abs(difference) / standard_error))
        return cls(difference, difference - half_width, difference + half_width, p)
