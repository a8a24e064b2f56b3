# mypy: disable-error-code="import-not-found"
"""A pretrained object detector. The packages of the `images` extra are imported only when it is used."""

import io
import json
import re
import shutil
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from audit_pipeline.enrich.pretrained import first_line, from_hub, quiet, require_extra
from audit_pipeline.errors import AuditError
from audit_pipeline.wording import quoted

CONFIG, PREPROCESSOR, WEIGHTS = MODEL_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
"""All that is read of a model. A study can name any model, and none of these files can hold code."""

MOST_PIXELS = 50_000_000

PACKAGES = ("torch", "transformers", "huggingface_hub", "safetensors", "PIL")
# Pillow hands some other formats, such as EPS, to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")
_MOST_ELONGATED = 100
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")

_TIMM_TO_NATIVE = (
    (r"\.model\.conv1\.", ".model.embedder.embedder.convolution."),
    (r"\.model\.bn1\.", ".model.embedder.embedder.normalization."),
    *((rf"\.layer{n + 1}\.", f".encoder.stages.{n}.layers.") for n in range(4)),
    *((rf"\.conv{n + 1}\.", f".layer.{n}.convolution.") for n in range(3)),
    *((rf"\.bn{n + 1}\.", f".layer.{n}.normalization.") for n in range(3)),
    (r"\.downsample\.0\.", ".shortcut.convolution."),
    (r"\.downsample\.1\.", ".shortcut.normalization."),
)


class Detection(NamedTuple):
    """The box is in shares of the upright image's width and height."""

    name: str
    score: float
    left: float
    top: float
    right: float
    bottom: float


class UnusableImageError(Exception):
    def __init__(self, status: str, note: str) -> None:
        super().__init__(note)
        self.status = status


def model_files(model: str, root: Path) -> dict[str, Path]:
    """A model's files, from a folder or else from the hub."""
    require_extra("labelling images", "images", PACKAGES)
    folder = root / Path(model).expanduser()
    if not folder.is_dir():
        if not _HUB_NAME.fullmatch(model):
            raise AuditError(f"the model {quoted(model)} is neither a folder nor a hub name such as owner/model.")
        folder = from_hub(model, MODEL_FILES)
    if lacking := [name for name in MODEL_FILES if not (folder / name).is_file()]:
        raise AuditError(f"the model in {folder} has no {lacking[0]}. Only {', '.join(MODEL_FILES)} are read.")
    return {name: folder / name for name in MODEL_FILES}


class Detector:
    def __init__(self, files: Mapping[str, Path]) -> None:
        try:
            with quiet():
                self._processor, self._model = _load(files)
        except AuditError:
            raise
        except Exception as error:
            raise AuditError(f"the model could not be loaded as an object detector: {first_line(error)}") from error

    def detect(self, data: bytes) -> list[Detection]:
        """Every candidate, however unlikely, best first."""
        import torch

        image = _decode(data)
        with torch.inference_mode():
            output = self._model(**self._processor(images=image, return_tensors="pt"))
        found = self._processor.post_process_object_detection(output, threshold=0, target_sizes=[(1, 1)])[0]
        names, boxes = self._model.config.id2label, found["boxes"].clamp(0, 1).tolist()
        detections = [
            Detection(names[label], *(round(number, 4) for number in (score, *box)))
            for label, score, box in zip(found["labels"].tolist(), found["scores"].tolist(), boxes, strict=True)
            # COCO's numbering has gaps, which models fill with this.
            if names[label] != "N/A"
        ]
        return sorted(detections, key=lambda detection: (-detection.score, detection))


def _load(files: Mapping[str, Path]) -> tuple[Any, Any]:
    import transformers
    from safetensors.torch import load_file

    auto: Any = transformers
    described = json.loads(files[CONFIG].read_bytes())
    # Loading them here keeps a configuration from pointing the library at a pickle.
    weights = load_file(files[WEIGHTS])
    if "quantization_config" in described:
        raise AuditError("the model is quantized, and such models may fetch code. Use one that is not.")
    if backbone := (described.get("backbone_config") or described).get("backbone"):
        # DETR's checkpoint asks for timm's ResNet-50. transformers has the same network under other names.
        if (described["model_type"], backbone) != ("detr", "resnet50") or described.get("dilation"):
            raise AuditError(f"the model needs an outside backbone, {quoted(backbone)}, which is not loaded.")
        described = {key: value for key, value in described.items() if "backbone" not in key}
        described["backbone_config"] = {"model_type": "resnet", "out_indices": [1, 2, 3, 4]}
        weights = {_native_name(key): value for key, value in weights.items()}
    config = auto.CONFIG_MAPPING[described["model_type"]].from_dict(described)
    if type(config) not in auto.MODEL_FOR_OBJECT_DETECTION_MAPPING:
        raise AuditError(f"a model of type {config.model_type} is not an object detector.")
    model, loading = auto.MODEL_FOR_OBJECT_DETECTION_MAPPING[type(config)].from_pretrained(
        None,
        config=config,
        state_dict=weights,
        trust_remote_code=False,
        # A configuration could otherwise name an attention kernel to download.
        attn_implementation="eager",
        dtype="float32",
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    # The library fills gaps with random numbers, which would give confident nonsense.
    if missing := sorted([*loading["missing_keys"], *(key for key, *_ in loading["mismatched_keys"])]):
        raise AuditError(f"the model's {WEIGHTS} does not fit its {CONFIG}, starting at {missing[0]}.")
    # Given the model's own folder, the library would also read files that the model's hash does not cover.
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(files[PREPROCESSOR], Path(folder) / PREPROCESSOR)
        config.save_pretrained(folder)
        processor = auto.AutoImageProcessor.from_pretrained(folder, backend="pil", trust_remote_code=False)
    return processor, model.eval()


def _native_name(key: str) -> str:
    for pattern, replacement in _TIMM_TO_NATIVE if ".backbone." in key else ():
        key = re.sub(pattern, replacement, key)
    return key


def _decode(data: bytes) -> Any:
    from PIL import Image, ImageOps

    too_large = UnusableImageError("too_large", f"It has over {MOST_PIXELS:,} pixels.")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            # Scaled down for the model, such a strip would have no pixels left.
            if max(image.size) > _MOST_ELONGATED * min(image.size):
                raise UnusableImageError("unreadable", f"It is a strip of {image.width} by {image.height} pixels.")
            upright = ImageOps.exif_transpose(image)
            if upright.mode == "I;16":
                upright = upright.point(lambda level: level / 257)
            # Transparent pixels may hide any colour, which no viewer saw.
            white = Image.new("RGBA", upright.size, "white")
            return Image.alpha_composite(white, upright.convert("RGBA")).convert("RGB")
    except (UnusableImageError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except Exception:
        raise UnusableImageError("unreadable", f"It is damaged, or is none of {', '.join(_FORMATS)}.") from None
