"""The built-in sources of vectors for names."""

from czsl_bench import Archive, Download

GLOVE_FILE = "glove.6B.300d.txt"
GLOVE = Download(
    kind="vectors",
    name="glove",
    terms="Public Domain Dedication and Licence. GloVe by Pennington, Socher and Manning (2014).",
    archives=(
        Archive(
            url="https://huggingface.co/stanfordnlp/glove/resolve/main/glove.6B.zip",
            size=862_182_613,
            unpacked=1_100_000_000,
            members=r"(?:glove\.6B/)?(glove\.6B\.300d\.txt)",
        ),
    ),
)

CONCEPTNET = Download(
    kind="vectors",
    name="conceptnet",
    terms="From ExplainableML/KG-SP, under its terms. Made from ConceptNet (Speer et al., 2017).",
    archives=(
        Archive(
            url="https://github.com/ExplainableML/KG-SP/archive/"
            "327440c0e9389a79ce9b172a2cc97cf74698180c.zip",
            size=30_000_000,  # An estimate.
            unpacked=200_000_000,
            members=r"[^/]+/utils/(\w+_conceptnet\.npy)",
        ),
    ),
)
