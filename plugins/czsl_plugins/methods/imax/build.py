from czsl_bench import Context
from czsl_plugins.methods.imax.config import ImaxConfig
from czsl_plugins.methods.imax.model import Imax
from czsl_plugins.methods.imax.released import ReleasedImax


def build_imax(config: ImaxConfig, context: Context) -> Imax:
    return (ReleasedImax if config.architecture == "released" else Imax)(config, context)
