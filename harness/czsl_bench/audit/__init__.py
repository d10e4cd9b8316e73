"""Dataset validation: finds faults, and decides whether a run may use the dataset."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
