import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Backbone, Features, ImageTower, Preprocessing


class Edges(ImageTower):
    preprocessing = Preprocessing(32, (32, 32), "bilinear", mean=(0.5,) * 3, std=(0.25,) * 3)

    def __init__(self) -> None:
        super().__init__()
        kernel = torch.tensor([[1.0, -1.0], [1.0, -1.0]]).expand(3, 2, 2)
        self.filters = nn.Parameter(torch.stack([kernel, kernel.mT]))

    def forward(self, images: Tensor) -> Features:
        edges = F.conv2d(images, self.filters).abs()
        grids = [F.adaptive_avg_pool2d(maps.float(), 4) for maps in (images, edges)]
        patches = torch.cat(grids, 1).flatten(2).mT  # [B, 16, 5]
        return {"pooled": patches.mean(1), "patches": patches}


def load_edges() -> Backbone:
    return Backbone(Edges())
