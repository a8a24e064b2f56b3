"""The plug-in contract, and the image augmenter with a stand-in for its detector."""

import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import polars as pl
import pytest

from audit_pipeline.assets import graph
from audit_pipeline.assets.augmenters import augmenter_steps
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.enrich import augmenters, image_objects, object_detector
from audit_pipeline.enrich.augmenters import Augmenter
from audit_pipeline.enrich.object_detector import Detection, UnusableImageError
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import Build, locked_build
from audit_pipeline.gate.rules import Rule, not_null
from audit_pipeline.gate.step import Step
from audit_pipeline.gate.validate import FailedChecksError, enforce
from audit_pipeline.tables.common import AD_ID
from audit_pipeline.tables.schema import Table
from tests.support import saved

ADS = pl.DataFrame({"ad_id": ["1", "2", "3", "4", "a_7"]})
TABLE = Table("extra", "enrich", "A copy.", ("ad_id",), (AD_ID,))
EXISTING = {"ads": Step(replace(TABLE, name="ads"), lambda _: ADS, (), (), "1")}
RULE = Rule("named", "Each row has an id.", (not_null("ad_id"),))
GOOD = Augmenter(table=TABLE, inputs=("ads",), compute=lambda tables, _: tables.read("ads"), rules=(RULE,), version="1")
IMAGES = "[augmenters.ad_image_objects]\nfolder = 'images'\n"


@pytest.fixture
def install(monkeypatch):
    def steps(**loaders):
        entries = [
            SimpleNamespace(name=name, value=f"{name}:A", dist=None, load=x if callable(x) else lambda x=x: x)
            for name, x in loaders.items()
        ]
        monkeypatch.setattr(augmenters, "entry_points", lambda group: entries)
        return EXISTING | {step.name: step for step in augmenter_steps(EXISTING, graph.RESERVED_NAMES)}

    return steps


def named(name, **changes):
    return replace(GOOD, table=replace(TABLE, name=name), **changes)


def configure(study, settings):
    saved(study.config, f"format = 1\n{settings}".encode())


def build(study, steps):
    with locked_build(study.create(), steps) as building:
        for name in building.out_of_date():
            building.run(name, "run")
        return building.read(list(steps)[-1])


def stale(study, steps):
    return Build(study, steps).out_of_date()


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: sys.exit(3), "SystemExit"),
        ("text", "not an Augmenter"),
        (replace(GOOD, rules=()), "at least one rule"),
        (replace(GOOD, rules=(replace(RULE, expectations=()),)), "needs an expectation"),
        (replace(GOOD, rules=(replace(RULE, name="schema"),)), "named schema"),
        (replace(GOOD, inputs=("adds",)), "reads 'adds'"),
        (replace(GOOD, inputs="ads"), "tuple of table names"),
        (replace(GOOD, inputs=("extra",)), "cycle"),
        (replace(GOOD, version=1), "version must be text"),
        (replace(GOOD, table=replace(TABLE, key=("id",))), "key"),
        (replace(GOOD, table=replace(TABLE, columns=[AD_ID])), "unhashable"),
        (replace(GOOD, table=replace(TABLE, columns=(replace(AD_ID, kind="str"),))), "kind of ad_id"),
        (named("../up"), "lower-case"),
    ],
)
def test_a_faulty_plugin_is_named(install, plugin, message):
    with pytest.raises(AuditError, match=message) as raised:
        install(faulty=plugin)
    assert "faulty" in str(raised.value)


def test_no_name_of_any_stage_can_be_taken(install):
    for name in {*STEPS, "imported_files"} - {image_objects.TABLE.name}:
        with pytest.raises(AuditError, match=f"thief.* {name}, which adaudit has"):
            install(thief=named(name))


def test_a_clash_names_both_plugins(install):
    with pytest.raises(AuditError, match=r"second.*first"):
        install(second=GOOD, first=GOOD)


def test_an_augmenter_follows_one_that_it_reads(install):
    steps = install(a=named("a", inputs=("b",)), b=named("b"))
    assert list(steps) == ["ads", "b", "a"]
    assert [rule.name for rule in steps["a"].rules] == ["schema", "unique_key", "named"]


def test_what_makes_an_augmenter_stale(install, new_study):
    outside = ["first"]
    plugin = replace(GOOD, fingerprint=lambda _: outside[0])
    steps = install(mine=plugin, other=named("other"))
    build(new_study, steps)
    assert stale(new_study, steps) == []
    assert stale(new_study, install(mine=replace(plugin, version="2"), other=named("other"))) == ["extra"]
    configure(new_study, "[augmenters.extra]\nsince = 2024-01-01")
    assert stale(new_study, steps) == ["extra"]
    build(new_study, steps)
    outside[0] = "second"
    assert stale(new_study, steps) == ["extra"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"compute": lambda *_: {}["x"]}, "KeyError"),
        ({"compute": lambda *_: None}, "returned NoneType"),
        ({"inputs": ()}, "ads, which is not among its inputs"),
        ({"rules": (replace(RULE, evidence=lambda _, tables: tables.read("other")),)}, "rule named: it reads other"),
        ({"fingerprint": lambda _: 1 / 0}, "ZeroDivisionError"),
        ({"fingerprint": lambda _: os.urandom(8).hex()}, "changed while it ran"),
    ],
)
def test_a_plugin_that_fails_while_running_is_named(install, new_study, changes, message):
    with pytest.raises(AuditError, match=f"mine.*{message}"):
        build(new_study, install(mine=replace(GOOD, **changes)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[augmenters.images]", "'images', which is not installed.*ad_image_objects"),
        ("augmenters = 3", "go in a section"),
        (IMAGES + "treshold = 1", "no setting 'treshold'"),
        (IMAGES + "least_score = 90", "from 0 to 1, not 90"),
        (IMAGES + "least_score = true", "from 0 to 1"),
        (IMAGES + "model = 5", "model in .* must be a name"),
        (IMAGES, "images is not a folder"),
    ],
)
def test_bad_settings_are_named(install, new_study, settings, message):
    steps = install(images=image_objects.AUGMENTER)
    assert build(new_study, steps).is_empty()
    configure(new_study, settings)
    assert stale(new_study, steps) == ["ad_image_objects"]
    with pytest.raises(AuditError, match=message):
        build(new_study, steps)


def test_images_load_nothing_heavy_when_off():
    script = """
import sys
from audit_pipeline.enrich.augmenters import Context, discover
augmenter, = (p.augmenter for p in discover() if p.augmenter.table.name == "ad_image_objects")
context = Context(None, {}, None)
assert augmenter.fingerprint(context) and augmenter.compute(None, context).is_empty()
assert not {"torch", "transformers", "huggingface_hub", "PIL"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_missing_extra_gives_the_command(install, new_study, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    configure(new_study, IMAGES)
    (new_study.root / "images").mkdir()
    with pytest.raises(AuditError, match=r"needs torch.*pip install '\.\[images\]'"):
        build(new_study, install(images=image_objects.AUGMENTER))


@pytest.fixture
def detected(monkeypatch, new_study):
    """The images that the stand-in has been shown."""
    seen = []

    def detect(data):
        if data == b"junk":
            raise UnusableImageError("unreadable", "It is damaged.")
        seen.append(data)
        return [Detection("car", 0.95, 0, 0, 1, 1), Detection("dog", 0.6, 0, 0, 0.5, 0.5)] if data == b"car" else []

    monkeypatch.setattr(object_detector, "PACKAGES", ())
    monkeypatch.setattr(object_detector, "Detector", lambda _: SimpleNamespace(detect=detect))
    for name in object_detector.MODEL_FILES:
        saved(new_study.root / "model" / name, b"1")
    configure(new_study, IMAGES + "model = 'model'")
    return seen


def test_every_file_is_accounted_for(install, new_study, detected, monkeypatch):
    monkeypatch.setattr(image_objects, "MOST_BYTES", 10)
    folder = new_study.root / "images"
    files = {"1.jpg": b"car", "1_2.PNG": b"sky", "2.jpg": b"junk", "3.jpg": b"x" * 11, "4/1.jpg": b"car"}
    files |= {"a_7.jpg": b"car", "9.jpg": b"other", ".DS_Store": b"", os.fsdecode(b"\xff.jpg"): b""}
    for name, data in files.items():
        saved(folder / name, data)
    (folder / "4_1.jpg").symlink_to("gone")
    frame = build(new_study, install(images=image_objects.AUGMENTER))
    assert frame.select("file_name", "ad_id", "status", "object").rows() == [
        ("1.jpg", "1", "found", "car"),
        ("1_2.PNG", "1", "nothing_found", None),
        ("2.jpg", "2", "unreadable", None),
        ("3.jpg", "3", "too_large", None),
        ("4", "4", "unreadable", None),
        ("4_1.jpg", "4", "unreadable", None),
        ("9.jpg", None, "no_such_ad", None),
        ("\\udcff.jpg", None, "no_such_ad", None),
        ("a_7.jpg", "a_7", "found", "car"),
    ]
    assert detected == [b"car", b"sky"]


def test_an_image_is_detected_once_per_model(install, new_study, detected):
    steps = install(images=image_objects.AUGMENTER)
    saved(new_study.root / "images" / "1.jpg", b"car")
    first = build(new_study, steps)
    configure(new_study, IMAGES + "model = 'model'\nleast_score = 0.5")
    saved(new_study.root / "images" / "2.jpg", b"sky")
    assert build(new_study, steps)["object"].to_list() == ["car", "dog", None]
    assert detected == [b"car", b"sky"]

    saved(new_study.root / "images" / "2.jpg", b"car")
    assert build(new_study, steps).height == 4
    assert len(detected) == 2

    for entry in (new_study.derived / "augmenters").rglob("*.json"):
        entry.write_text("[[")
    (new_study.root / "images" / "2.jpg").unlink()
    assert build(new_study, steps).height == 2
    assert len(detected) == 3

    saved(new_study.root / "model" / "model.safetensors", b"retrained")
    assert build(new_study, steps)["model_id"][0] != first["model_id"][0]
    assert len(detected) == 4


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"ad_id": "404"}, "belongs_to_an_ad"),
        ({"status": "nothing_found"}, "objects_are_whole"),
        ({"box_right": -1.0}, "objects_are_whole"),
    ],
)
def test_the_image_rules_catch_bad_rows(install, new_study, detected, change, rule):
    steps = install(images=image_objects.AUGMENTER)
    saved(new_study.root / "images" / "1.jpg", b"car")
    frame = build(new_study, steps).with_columns(pl.lit(value).alias(name) for name, value in change.items())
    with pytest.raises(FailedChecksError, match=rule):
        enforce(image_objects.TABLE, frame, image_objects.AUGMENTER.rules, Build(new_study, steps))
