from .digest import Digest as Digest
from .metrics import compute_metrics as compute_metrics
