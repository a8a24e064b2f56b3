"""The real detector, on the photos that come with scikit-learn. The first run downloads the model."""

import io
import json
import os
from importlib.resources import files
from importlib.util import find_spec

import pytest

from audit_pipeline.enrich.image_objects import DEFAULT_MODEL
from audit_pipeline.enrich.object_detector import (
    CONFIG,
    PACKAGES,
    PREPROCESSOR,
    WEIGHTS,
    Detector,
    UnusableImageError,
    model_files,
)
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import sha256_bytes
from tests.manual import example, example_arguments
from tests.support import adaudit, query, saved

LAKE = (files("sklearn.datasets.images") / "china.jpg").read_bytes()
"""A temple above a lake, with small boats at the lower left."""


@pytest.fixture(scope="module", autouse=True)
def default_files(tmp_path_factory):
    if missing := [name for name in PACKAGES if find_spec(name) is None]:
        report = pytest.fail if os.environ.get("ADAUDIT_SKIP_NOTHING") else pytest.skip
        report(f"the images extra is not installed (no {', '.join(missing)}): pip install '.[images]'")
    return model_files(DEFAULT_MODEL, tmp_path_factory.mktemp("empty"))


@pytest.fixture(scope="module")
def detector(default_files):
    return Detector(default_files)


def encoded(image, form="PNG", **options):
    out = io.BytesIO()
    image.save(out, form, **options)
    return out.getvalue()


def blank(size, form="PNG"):
    from PIL import Image

    return encoded(Image.new("1", size, 1), form)


def assert_is_the_boat(name, left, top, right, bottom):
    assert name == "boat"
    assert (left, top, right, bottom) == pytest.approx((0.105, 0.693, 0.117, 0.708), abs=0.01)


def test_a_run_labels_a_photo_and_shows_the_rest(study):
    images = {"1.jpg": LAKE, "2_1.png": blank((64, 64)), "3.jpg": LAKE[:5000], "4.png": blank((8000, 8000))}
    for name, data in (images | {"99.jpg": LAKE}).items():
        saved(study.root / "images" / name, data)
    with study.config.open("a") as config:
        config.write(example("[augmenters.ad_image_objects]"))
    adaudit(study, "run")

    assert query(study, "SELECT DISTINCT ad_id, status FROM ad_image_objects ORDER BY 1") == [
        ("1", "found"),
        ("2", "nothing_found"),
        ("3", "unreadable"),
        ("4", "too_large"),
        (None, "no_such_ad"),
    ]
    columns = "image_sha256, model_id, object, box_left, box_top, box_right, box_bottom"
    [(sha256, model, *found)] = query(study, f"SELECT {columns} FROM ad_image_objects WHERE status = 'found'")
    assert sha256 == sha256_bytes(LAKE)
    assert model.startswith(f"{DEFAULT_MODEL}@")
    assert_is_the_boat(*found)
    assert "up to date" in adaudit(study, "run").output
    counted = adaudit(study, *example_arguments("from ad_image_objects"), "--format", "json")
    assert json.loads(counted.stdout) == [{"label": "employment", "object": "boat", "ads": 1}]


def test_a_photo_stored_sideways_is_seen_upright(detector):
    from PIL import Image

    exif = Image.Exif()
    exif[0x0112] = 6
    best = detector.detect(encoded(Image.open(io.BytesIO(LAKE)).rotate(90, expand=True), exif=exif))[0]
    assert_is_the_boat(best.name, *best[2:])


@pytest.mark.parametrize(("size", "form"), [((5000, 1), "PNG"), ((8, 8), "TIFF")])
def test_strips_and_other_formats_are_unreadable(detector, size, form):
    with pytest.raises(UnusableImageError):
        detector.detect(blank(size, form))


@pytest.fixture
def folder(tmp_path):
    """A tiny untrained detector of another architecture."""
    from transformers import YolosConfig, YolosForObjectDetection

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    YolosForObjectDetection(YolosConfig(**sizes, num_detection_tokens=3)).save_pretrained(tmp_path / "model")
    saved(tmp_path / "model" / PREPROCESSOR, b'{"image_processor_type": "YolosImageProcessor"}')
    return tmp_path / "model"


def load(folder, **changes):
    (folder / CONFIG).write_text(json.dumps(json.loads((folder / CONFIG).read_text()) | changes))
    return Detector(model_files(folder.name, folder.parent))


def test_a_models_own_code_is_not_run(folder):
    marker = folder / "ran"
    saved(folder / "own.py", f"open({str(marker)!r}, 'w')".encode())
    classes = dict.fromkeys(("AutoConfig", "AutoModelForObjectDetection", "AutoImageProcessor"), "own.Own")
    saved(
        folder / PREPROCESSOR, json.dumps({"image_processor_type": "YolosImageProcessor", "auto_map": classes}).encode()
    )
    assert len(load(folder, auto_map=classes).detect(blank((64, 64)))) == 3
    with pytest.raises(AuditError, match="could not be loaded"):
        load(folder, model_type="own")
    assert not marker.exists()


def test_only_safetensors_are_read(folder):
    (folder / WEIGHTS).rename(folder / "pytorch_model.bin")
    with pytest.raises(AuditError, match=f"has no {WEIGHTS}"):
        load(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_hidden_layers": 2}, "does not fit"),
        ({"model_type": "vit"}, "not an object detector"),
        ({"backbone": "resnet101"}, "outside backbone"),
        ({"quantization_config": {}}, "quantized"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused(folder, changes, message):
    with pytest.raises(AuditError, match=message):
        load(folder, **changes)
