"""A benchmark harness for compositional zero-shot learning.

`__init__.pyi` lists the public API. Each name is imported on first use, so that commands which
need no torch do not pay for it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
