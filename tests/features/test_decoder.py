"""Decoding image files."""

import numpy as np
import pytest
from PIL import Image

from czsl_bench import BenchError, Preprocessing, load_dataset
from czsl_bench.audit import validate_dataset


def test_validation_names_every_unreadable_image(image_dataset):
    (image_dataset / "images/test-red-hat-1.png").write_text("<html>Not found</html>")
    truncated = image_dataset / "images/test-blue-hat-0.png"
    Image.effect_noise((300, 300), 60).save(truncated, "JPEG")
    truncated.write_bytes(truncated.read_bytes()[:-900])
    with pytest.raises(BenchError, match=r"test-red-hat-1\.png .*test-blue-hat-0\.png"):
        validate_dataset(load_dataset(image_dataset))


def test_decoder_gives_what_a_viewer_shows(tmp_path):
    grey = np.array([[0, 64], [128, 255]], "u1")
    turned = Image.Exif()
    turned[274] = 6
    forms = {
        "grey.png": (Image.fromarray(grey), {}),
        "palette.gif": (Image.fromarray(grey), {}),
        "cmyk.tif": (Image.fromarray(grey).convert("CMYK"), {}),
        "16-bit.png": (Image.fromarray(grey.astype("u2") * 257), {}),
        "16-bit.pgm": (Image.fromarray(grey.astype("u2") * 257), {}),
        "größe 写真.PNG": (Image.fromarray(grey), {}),
        "turned.png": (Image.fromarray(np.rot90(grey)), {"exif": turned}),
        "clear.png": (Image.fromarray(np.dstack([0 * grey, 255 - grey])), {}),
    }
    preprocessing = Preprocessing(2, (2, 2), "nearest", (0,), (1,))
    for name, (image, options) in forms.items():
        image.save(tmp_path / name, **options)
        assert np.array_equal(preprocessing.read(tmp_path / name), np.dstack([grey] * 3)), name
