import torch
from torch import Tensor

from czsl_bench import Context, Examples, Pairs
from czsl_bench.nn import LinearModel, Lookup, Moments, learnt
from czsl_plugins.methods.eszsl import EszslConfig


def solve_ridge(inputs: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """Return (SᵀS + penalty·I)⁻¹SᵀT for inputs S [K, W], by the smaller of primal and dual."""
    regulariser = penalty * torch.eye(min(inputs.shape)).to(inputs)
    if len(inputs) < inputs.shape[1]:
        return inputs.T @ torch.linalg.solve(inputs @ inputs.T + regulariser, targets)
    return torch.linalg.solve(inputs.T @ inputs + regulariser, inputs.T @ targets)


class Eszsl(LinearModel[EszslConfig]):
    def __init__(self, config: EszslConfig, context: Context) -> None:
        super().__init__(config, context)
        self.map = learnt()  # [W, D]

    def fit(self, examples: Examples) -> None:
        """V = (XᵀX + γI)⁻¹ XᵀY S (SᵀS + λI)⁻¹, with labels Y of 0 and 1."""
        moments = Moments.of(examples)
        by_class = moments.solve(self.config.gamma, 1.0, moments.sums)
        self.map = solve_ridge(self.vectors(self.context.seen), by_class, self.config.lam)

    def classifiers(self, pairs: Pairs) -> list[Lookup]:
        return self.through(self.map, pairs)
