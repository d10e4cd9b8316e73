"""Structure propagation (Lin, Chen and Zhao, 2017)."""

from pydantic import Field

from czsl_bench import Needs
from czsl_plugins.methods.cla import RELABELLING_NEEDS
from czsl_plugins.methods.sync import SyncConfig


class SpConfig(SyncConfig):
    iterations: int = Field(100, ge=0)
    """With 0 the method is inductive."""

    def needs(self) -> Needs:
        return RELABELLING_NEEDS if self.iterations else Needs()
