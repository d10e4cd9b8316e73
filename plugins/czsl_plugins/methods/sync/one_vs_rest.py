"""A linear classifier for each seen class, by the squared hinge loss."""

import torch
from torch import Tensor

from czsl_bench import Examples
from czsl_bench.nn import Moments, unit

MAX_STEPS = 200


def fit_one_vs_rest(examples: Examples, lam: float) -> Tensor:
    """Return W [K, D] minimising mean(max(0, 1 − y·Wx)²) over images and classes, plus λ|W|²/2.

    L-BFGS is preconditioned so that the Hessian is the identity when every hinge is active.
    """
    moments = Moments.of(examples)
    spectrum, basis = moments.eigen
    blocks = [(unit(b.features["pooled"]), b.pairs[:, None]) for b in examples.blocks(4096)]
    scale = 1 / (len(examples) * examples.pair_count)
    preconditioner = (basis * (2 * scale * spectrum + lam).rsqrt()).T  # [D, D]
    parameters = torch.zeros_like(moments.sums, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [parameters], max_iter=MAX_STEPS, history_size=10, line_search_fn="strong_wolfe"
    )

    @torch.no_grad()
    def evaluate_objective() -> Tensor:
        weights = parameters @ preconditioner
        loss, gradient = lam / 2 * weights.square().sum(), lam * weights
        for x, labels in blocks:
            scores = x @ weights.float().T
            true_errors = (scores.gather(1, labels) - 1).clamp(max=0)
            errors = scores.add_(1).clamp_(min=0).scatter_(1, labels, true_errors)
            loss += scale * errors.square().sum(dtype=torch.float64)
            gradient += 2 * scale * (errors.T @ x)
        parameters.grad = gradient @ preconditioner.T
        return loss

    optimizer.step(evaluate_objective)
    return parameters.detach() @ preconditioner
