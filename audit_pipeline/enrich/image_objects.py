"""The augmenter that labels objects in a folder of ad images. It infers nothing about the people in them."""

import re
import stat
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import polars as pl

from audit_pipeline.enrich import object_detector
from audit_pipeline.enrich.augmenters import Augmenter, Context
from audit_pipeline.enrich.cache import sha256_once
from audit_pipeline.enrich.object_detector import Detection, UnusableImageError
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.rules import Rule, Tables, in_order, known_exactly_where, not_null
from audit_pipeline.storage.files import code_version, sha256_bytes, sha256_json, write_atomically
from audit_pipeline.tables.schema import Column, Table
from audit_pipeline.wording import printable, quoted

DEFAULT_MODEL = "facebook/detr-resnet-50"
DEFAULT_LEAST_SCORE = 0.9
MOST_BYTES = 50 * 2**20
LABELLING = "Labelling objects in images"

_CACHE_FORMAT = 1
"""Raise this when the same model and image would give other detections."""

_SETTINGS = ("folder", "model", "least_score")
_BOX = ("box_left", "box_top", "box_right", "box_bottom")
_OF_AN_OBJECT = ("object", "score", *_BOX)

TABLE = Table(
    "ad_image_objects",
    "enrich",
    "Objects that a model found in ad images, with at least one row per file. Empty unless the study names a folder.",
    ("file_name", "number"),
    (
        Column("ad_id", "text", "The ad that the file is named after; NULL if the study has no such ad."),
        Column("file_name", "text", "The file's name in the folder of images.", required=True),
        Column("number", "integer", "Counts the file's rows from 1, best score first.", True, bounds=(1, None)),
        Column("image_sha256", "text", "SHA-256 of the file, if it was read."),
        Column(
            "status",
            "text",
            "`found`, or why the file has no object: `nothing_found`, `unreadable`, `too_large` or `no_such_ad`.",
            required=True,
            values=("found", "nothing_found", "unreadable", "too_large", "no_such_ad"),
        ),
        Column("note", "text", "What is wrong with a file that is unreadable or too large."),
        Column("object", "text", "The model's name for the object."),
        Column("score", "share", "The model's score for the object. It is not a calibrated probability."),
        Column("box_left", "share", "The box's left edge, as a share of the image's width."),
        Column("box_top", "share", "Its top edge, as a share of the image's height, from the top."),
        Column("box_right", "share", "Its right edge."),
        Column("box_bottom", "share", "Its bottom edge."),
        Column("model_id", "text", "The model that saw the image: its name, `@`, and a hash of its files."),
    ),
)


@dataclass(frozen=True)
class _Settings:
    folder: Path
    model: str
    least_score: float


def _settings(context: Context) -> _Settings | None:
    """None if the study does not ask for images."""
    given, section = context.settings, f"[augmenters.{TABLE.name}]"
    if unknown := [quoted(name) for name in given if name not in _SETTINGS]:
        raise AuditError(f"{section} has no setting {', '.join(unknown)}. Its settings are {', '.join(_SETTINGS)}.")
    for name in ("folder", "model"):
        if name in given and not (isinstance(given[name], str) and given[name].strip()):
            raise AuditError(f"{name} in {section} must be a name in quotes, not {quoted(given[name])}.")
    least_score = given.get("least_score", DEFAULT_LEAST_SCORE)
    if type(least_score) not in (int, float) or not 0 <= least_score <= 1:
        raise AuditError(f"least_score in {section} must be a number from 0 to 1, not {quoted(least_score)}.")
    if "folder" not in given:
        return None
    folder = context.root / Path(given["folder"]).expanduser()
    if not folder.is_dir():
        raise AuditError(f"{folder} is not a folder. Correct or remove folder in {section} of study.toml.")
    return _Settings(folder, given.get("model", DEFAULT_MODEL), least_score)


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _image_sha256(path: Path) -> str | None:
    try:
        found = path.stat()
        if not stat.S_ISREG(found.st_mode):
            raise UnusableImageError("unreadable", "It is not a file. Subfolders are not searched.")
        if found.st_size > MOST_BYTES:
            raise UnusableImageError("too_large", f"It is over {MOST_BYTES // 2**20} MiB.")
        return sha256_once(path)  # A build asks for the fingerprint after every step.
    except OSError as error:
        raise UnusableImageError("unreadable", f"{error.strerror}.") from None


def fingerprint(context: Context) -> str:
    settings = _settings(context)
    if settings is None:
        return "off"
    images = {}
    for path in _files(settings.folder):
        try:
            images[path.name] = _image_sha256(path)
        except UnusableImageError as error:
            images[path.name] = str(error)
    model = [context.root / Path(settings.model).expanduser() / name for name in object_detector.MODEL_FILES]
    return sha256_json([images, [sha256_once(path) for path in model if path.is_file()]])


class _CachedDetector:
    """Keeps every candidate, so that another least score needs no new detection, and loads the model only on a miss."""

    def __init__(self, model: str, context: Context) -> None:
        self._files = object_detector.model_files(model, context.root)
        version = sha256_json({name: sha256_once(path) for name, path in self._files.items()})[:16]
        self._cache = context.cache / f"{version}-{_CACHE_FORMAT}"
        path = Path(model).expanduser()
        self.model_id = f"{path.name if path.is_absolute() else model}@{version}"

    @cached_property
    def _detector(self) -> object_detector.Detector:
        return object_detector.Detector(self._files)

    def detect(self, path: Path, sha256: str | None) -> list[Detection]:
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.json.decode((self._cache / f"{sha256}.json").read_bytes(), type=list[Detection])
        data = path.read_bytes()
        detections = self._detector.detect(data)
        # Filed under the bytes that were seen, in case the file has just changed.
        write_atomically(self._cache / f"{sha256_bytes(data)}.json", msgspec.json.encode(detections))
        return detections


def _ad_id(path: Path, ad_ids: Collection[str]) -> str | None:
    return next((name for name in (path.stem, re.sub(r"_[0-9]+$", "", path.stem)) if name in ad_ids), None)


def _rows(path: Path, ad_id: str | None, detector: _CachedDetector, least_score: float) -> list[dict[str, object]]:
    row: dict[str, object] = {"ad_id": ad_id, "file_name": printable(path.name), "number": 1}
    if ad_id is None:
        return [row | {"status": "no_such_ad"}]
    try:
        row["image_sha256"] = sha256 = _image_sha256(path)
        found = [detection for detection in detector.detect(path, sha256) if detection.score >= least_score]
    except UnusableImageError as error:
        return [row | {"status": error.status, "note": str(error)}]
    row["model_id"] = detector.model_id
    return [
        row | {"status": "found", "number": number} | dict(zip(_OF_AN_OBJECT, detection, strict=True))
        for number, detection in enumerate(found, 1)
    ] or [row | {"status": "nothing_found"}]


def label_images(tables: Tables, context: Context) -> pl.DataFrame:
    settings = _settings(context)
    if settings is None:
        return pl.DataFrame(schema=TABLE.schema)
    detector = _CachedDetector(settings.model, context)
    ad_ids = set(tables.read("ads", ["ad_id"])["ad_id"])
    files, rows = _files(settings.folder), []
    for done, path in enumerate(files, 1):
        rows += _rows(path, _ad_id(path, ad_ids), detector, settings.least_score)
        context.progress(LABELLING, done, len(files))
    return pl.DataFrame(rows, schema=TABLE.schema)


AUGMENTER = Augmenter(
    table=TABLE,
    inputs=("ads",),
    compute=label_images,
    rules=(
        Rule(
            "belongs_to_an_ad",
            "Each file's ad is in `ads`, or the file is marked as matching none.",
            (known_exactly_where("status <> 'no_such_ad'", "ad_id_in_ads"),),
            "select file_name, number, status, ads.ad_id as ad_id_in_ads from this left join ads using (ad_id)",
        ),
        Rule(
            "objects_are_whole",
            "Each object has a name, a score, an ordered box, an image and a model. No other row has an object.",
            (
                known_exactly_where("status = 'found'", *_OF_AN_OBJECT),
                not_null("image_sha256", "model_id").where("status = 'found'"),
                in_order(("box_left", "box_right"), ("box_top", "box_bottom")),
            ),
        ),
    ),
    version=code_version(Path(__file__), Path(object_detector.__file__)),
    fingerprint=fingerprint,
)
