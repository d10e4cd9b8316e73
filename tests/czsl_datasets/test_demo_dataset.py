"""The generated demo dataset."""

from czsl_bench import SPLITS, load_dataset


def test_demo_dataset_is_marked_generated_and_is_valid():
    demo = load_dataset("demo")
    assert demo.generated
    for split in SPLITS:
        demo.check(split)
    attrs, objs = demo.vocabulary.primitives(demo.pairs["train"])
    assert (len(set(attrs)), len(set(objs))) == (8, 6)
    assert not set(demo.candidates("cw", "val").unseen) & set(demo.candidates("cw", "test").unseen)
