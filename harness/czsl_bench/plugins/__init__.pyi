from .code_hash import get_method_sources as get_method_sources
from .registry import get_registry as get_registry
