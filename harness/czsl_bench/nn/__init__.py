"""Building blocks for methods. Like `czsl_bench` itself, this is public API."""

from czsl_bench.nn.attention import AttentionBlock, token_width, tokens
from czsl_bench.nn.classes import ClassVectors, median_gap, squared_distances
from czsl_bench.nn.composing import LinearComposer, Sums, by_primitive
from czsl_bench.nn.heads import ByDistance, ByPrimitives, ByProduct, joint, other_than
from czsl_bench.nn.layers import Dropout, Mlp, PairMlp, QuickGelu, cosine, dot, perceptron, unit
from czsl_bench.nn.linear import LinearModel, Lookup, dense, learnt, summed
from czsl_bench.nn.moments import Moments, Spread
from czsl_bench.nn.plausibility import feasibility, margins
from czsl_bench.nn.prompts import SoftPrompts, pair_prompts, zero_shot_features
from czsl_bench.nn.relabelling import relabel

__all__ = [
    "AttentionBlock",
    "ByDistance",
    "ByPrimitives",
    "ByProduct",
    "ClassVectors",
    "Dropout",
    "LinearComposer",
    "LinearModel",
    "Lookup",
    "Mlp",
    "Moments",
    "PairMlp",
    "QuickGelu",
    "SoftPrompts",
    "Spread",
    "Sums",
    "by_primitive",
    "cosine",
    "dense",
    "dot",
    "feasibility",
    "joint",
    "learnt",
    "margins",
    "median_gap",
    "other_than",
    "pair_prompts",
    "perceptron",
    "relabel",
    "squared_distances",
    "summed",
    "token_width",
    "tokens",
    "unit",
    "zero_shot_features",
]
