from czsl_bench import Config, ScoringOnly


class ClipConfig(Config):
    prefix: ScoringOnly[str] = "a photo of"
    """The words before the attribute and the object."""
