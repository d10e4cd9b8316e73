"""Specs of the built-in methods. The hook imports this module, so it must not import torch."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from czsl_bench import SETTINGS, MethodSpec


def _make_spec(name: str, model: str, summary: str, citation: str, **fields: Any) -> MethodSpec:
    """The method's package must define the classes `model.{model}` and `{model}Config`."""
    package = f"czsl_plugins.methods.{name.replace('-', '_').replace('+', '_plus')}"
    return MethodSpec(
        name=name,
        summary=summary,
        target=f"{package}.model:{model}",
        config=f"{package}:{model}Config",
        citation=citation,
        **{"backbone": "resnet18", "names": "vectors", **fields},
    )


def _make_class_spec(model: str, summary: str, citation: str) -> MethodSpec:
    return _make_spec(model.lower(), model, summary, citation, settings=SETTINGS)


def _make_clip_spec(model: str, summary: str, citation: str, **fields: Any) -> MethodSpec:
    fields |= {"backbone": "clip-vit-l14", "names": "prompts"}
    return _make_spec(model.lower(), model, summary, citation, **fields)


_ATTOP_CITATION = (
    "Nagarajan and Grauman. Attributes as operators: factorizing unseen attribute-object "
    "compositions. ECCV, 2018."
)

_METHODS = [
    MethodSpec(
        name="imax",
        summary="Objects as the real and attributes as the imaginary part of one embedding",
        target="czsl_plugins.methods.imax.build:build_imax",
        config="czsl_plugins.methods.imax.config:ImaxConfig",
        backbone="clip-vit-l14",
        names="either",
        citation="Jiang, Wang, Long, Li, Zhang and Shao. Imaginary-Connected Embedding in "
        "Complex Space for Unseen Attribute-Object Discrimination. IEEE TPAMI, 2025.",
    ),
    MethodSpec(
        name="clip",
        summary="Zero-shot CLIP: the cosine between an image and each pair's prompt",
        target="czsl_plugins.methods.clip.model:ZeroShotClip",
        config="czsl_plugins.methods.clip.config:ClipConfig",
        backbone="clip-vit-l14",
        names="prompts",
        settings=SETTINGS,
        citation="Radford et al. Learning Transferable Visual Models From Natural Language "
        "Supervision. ICML, 2021.",
    ),
    _make_spec(
        "gaussian",
        "Gaussian",
        "Frozen features as Gaussians about attribute + object, in closed form",
        "A baseline of czsl-bench.",
        backbone="clip-vit-l14",
        names="optional",
    ),
    _make_spec(
        "visprod",
        "VisProd",
        "The product of an attribute classifier and an object classifier",
        "Misra, Gupta and Hebert. From red wine to red tomato: composition with context. "
        "CVPR, 2017.",
        names="none",
    ),
    _make_spec(
        "le+", "LePlus", "An MLP composes the word vectors; trained by triplets", _ATTOP_CITATION
    ),
    _make_spec(
        "attop", "AttOp", "Attributes are matrices that act on objects' vectors", _ATTOP_CITATION
    ),
    _make_spec(
        "tmn",
        "Tmn",
        "The pair rewires a network of small modules that scores the image",
        "Purushwalkam, Nickel, Gupta and Ranzato. Task-driven modular networks for zero-shot "
        "compositional learning. ICCV, 2019.",
    ),
    _make_spec(
        "compcos",
        "CompCos",
        "A cosine classifier of composed word vectors, with feasibility margins",
        "Mancini, Naeem, Xian and Akata. Open world compositional zero-shot learning. CVPR, 2021.",
    ),
    _make_spec(
        "cge",
        "Cge",
        "Classifiers from a graph of attributes, objects and pairs",
        "Naeem, Xian, Tombari and Akata. Learning graph embeddings for compositional zero-shot "
        "learning. CVPR, 2021.",
    ),
    _make_spec(
        "co-cge",
        "CoCge",
        "CGE with cosines, and with margins and edges by feasibility",
        "Mancini, Naeem, Xian and Akata. Learning graph embeddings for open world compositional "
        "zero-shot learning. IEEE TPAMI, 2022.",
    ),
    _make_spec(
        "symnet",
        "SymNet",
        "Attributes are transformations, recognised by how far they move an image",
        "Li, Xu, Mao and Lu. Symmetry and group in attribute-object compositions. CVPR, 2020.",
    ),
    _make_spec(
        "kg-sp",
        "KgSp",
        "Attribute and object classified apart, and filtered by ConceptNet",
        "Karthik, Mancini and Akata. KG-SP: knowledge guided simple primitives for open world "
        "compositional zero-shot learning. CVPR, 2022.",
        names="none",
        filter_source="ConceptNet",
    ),
    _make_spec(
        "canet",
        "CaNet",
        "Attribute vectors conditioned on the image and its object",
        "Wang, Liu, Jing, Chen, Liang, Wang and Shen. Learning conditional attributes for "
        "compositional zero-shot learning. CVPR, 2023.",
    ),
    _make_spec(
        "scen",
        "Scen",
        "Attribute and object encoders, contrasted with images that share the other",
        "Li, Yang, Wei, Deng and Yang. Siamese contrastive embedding network for compositional "
        "zero-shot learning. CVPR, 2022.",
    ),
    _make_spec(
        "oadis",
        "OaDis",
        "What two images have in common is a primitive; what differs makes up new pairs",
        "Saini, Pham and Shrivastava. Disentangling visual embeddings for attributes and objects. "
        "CVPR, 2022.",
    ),
    _make_spec(
        "cot",
        "Cot",
        "Attributes from inner layers, under the object's guidance, with rare ones mixed in",
        "Kim, Lee, Park and Sohn. Hierarchical visual primitive experts for compositional "
        "zero-shot learning. ICCV, 2023.",
        backbone="vit-b16-dino",
    ),
    _make_spec(
        "ade",
        "Ade",
        "Attention across images that share a primitive, regularised by optimal transport",
        "Hao, Han and Wong. Learning attention as disentangler for compositional zero-shot "
        "learning. CVPR, 2023.",
        backbone="vit-b16-dino",
    ),
    _make_spec(
        "dranet",
        "DraNet",
        "Attention for each primitive, whose reverse must recognise and teach the other",
        "Li, Liu, Jha and Yao. Distilled reverse attention network for open-world compositional "
        "zero-shot learning. ICCV, 2023.",
        names="none",
    ),
    _make_clip_spec(
        "Dfsp",
        "Soft prompts, decomposed into primitives and fused with the image's tokens",
        "Lu, Guo, Liu and Guo. Decomposed soft prompt guided fusion enhancing for compositional "
        "zero-shot learning. CVPR, 2023.",
    ),
    _make_clip_spec(
        "Plid",
        "Soft prompts as distributions, whose spread comes from generated descriptions",
        "Bao, Chen, Huang and Kong. Prompting language-informed distribution for compositional "
        "zero-shot learning. ECCV, 2024.",
        descriptions=True,
    ),
    _make_clip_spec(
        "Coop",
        "CLIP with a learnt prefix",
        "Zhou, Yang, Loy and Liu. Learning to prompt for vision-language models. IJCV, 2022.",
    ),
    _make_clip_spec(
        "Csp",
        "CLIP with a learnt token for each attribute and object",
        "Nayak, Yu and Bach. Learning to compose soft prompts for compositional zero-shot "
        "learning. ICLR, 2023.",
    ),
    _make_clip_spec(
        "Troika",
        "Prompts for pair, attribute and object, each pulled towards the image",
        "Huang, Gong, Feng, Zhang, Lv and Wang. Troika: multi-path cross-modal traction for "
        "compositional zero-shot learning. CVPR, 2024.",
    ),
    _make_class_spec(
        "Cla",
        "An autoencoder of class labels, transferred by fused and evolving similarities",
        "Lin, Fan, Chen, Chen and Zhao. Class label autoencoder for zero-shot learning. "
        "arXiv:1801.08301.",
    ),
    _make_class_spec(
        "Eszsl",
        "A bilinear map between images and class vectors, in closed form",
        "Romera-Paredes and Torr. An embarrassingly simple approach to zero-shot learning. "
        "ICML, 2015.",
    ),
    _make_class_spec(
        "Sae",
        "A linear autoencoder whose code is the class vector",
        "Kodirov, Xiang and Gong. Semantic autoencoder for zero-shot learning. CVPR, 2017.",
    ),
    _make_class_spec(
        "Sync",
        "Unseen classifiers mixed from phantom ones by semantic similarity",
        "Changpinyo, Chao, Gong and Sha. Synthesized classifiers for zero-shot learning. "
        "CVPR, 2016.",
    ),
    _make_class_spec(
        "Sp",
        "SynC with the test images' structure propagated into it; transductive",
        "Lin, Chen and Zhao. Structure propagation for zero-shot learning. arXiv:1711.09513.",
    ),
    _make_class_spec(
        "Sje",
        "A bilinear map trained by the structured hinge loss",
        "Akata, Reed, Walter, Lee and Schiele. Evaluation of output embeddings for fine-grained "
        "image classification. CVPR, 2015.",
    ),
    _make_class_spec(
        "Latem",
        "The best of several bilinear maps, trained by a ranking loss",
        "Xian, Akata, Sharma, Nguyen, Hein and Schiele. Latent embeddings for zero-shot "
        "classification. CVPR, 2016.",
    ),
    _make_class_spec(
        "Dmap",
        "ESZSL, refitted on class vectors made of the test images; transductive",
        "Li, Wang, Hu, Lin and Zhuang. Zero-shot recognition using dual visual-semantic mapping "
        "paths. CVPR, 2017.",
    ),
    _make_class_spec(
        "KMeans",
        "The control for transductive gains: k-means from inductive CLA's labels",
        "Lloyd's algorithm, started from the labels of inductive CLA.",
    ),
]

_DEPARTURES = tomllib.loads(Path(__file__).with_name("departures.toml").read_text("utf-8"))
METHODS = [replace(spec, departures=tuple(_DEPARTURES.get(spec.name, ()))) for spec in _METHODS]
