"""Which software this is: enough to tell another version's results from tampering, and to install it."""

import json
import os
import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import audit_pipeline
from audit_pipeline.storage.files import code_version, in_path_order, sha256_json

_PARTS = ("audit_pipeline", "assets", "expectations")
_SECONDS_FOR_GIT = 10


@cache
def software_versions() -> dict[str, str]:
    """A hash of adaudit's files, and the version of Python, of each direct dependency and of each plug-in."""
    package = Path(audit_pipeline.__file__).parent
    wiring, suites = (Path(str(files(f"audit_pipeline.{name}"))) for name in ("assets", "expectations"))
    versions = {
        "adaudit": audit_pipeline.__version__,
        "code": _code(package, wiring, suites),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }
    return versions | library_versions()


@cache
def library_versions() -> dict[str, str]:
    versions = {}
    names = {entry.dist.name for entry in metadata.entry_points(group="adaudit.augmenters") if entry.dist}
    with suppress(metadata.PackageNotFoundError):
        required = (line for line in metadata.requires("adaudit") or () if "extra ==" not in line)
        names.update(re.split(r"[^\w.-]", line)[0] for line in required)
    for name in sorted(names - {"adaudit"}):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def software_id() -> str:
    return sha256_json(software_versions())[:12]


@cache
def software_origin() -> dict[str, Any]:
    """What a stranger must install to have this code. No address is kept: it could hold a password, or mislead."""
    package = Path(audit_pipeline.__file__).parent
    commit, is_modified = _checkout(package.parent) or _installed_from(package) or (None, False)
    return {"release": audit_pipeline.__version__, "commit": commit, "is_modified": is_modified}


def how_to_install(origin: object) -> str:
    """For a recorded origin, which may be a stranger's, or absent from an early ledger."""
    told = origin if isinstance(origin, dict) else {}
    commit, release = str(told.get("commit")), str(told.get("release"))
    if re.fullmatch(r"[0-9a-f]{40,64}", commit):
        changed = " The maker's copy had uncommitted changes, so ask for those too." if told.get("is_modified") else ""
        steps = f"`git checkout {commit}`, and then `python -m pip install -c requirements.lock .`"
        return f"In a clone of adaudit's own repository and a new virtual environment, run {steps}.{changed}"
    if told and re.fullmatch(r"[\w.+!-]{1,40}", release):
        return f"Install release {release} of adaudit from its own publisher."
    return "The ledger names no commit of adaudit, so ask the study's maker for it."


def _checkout(root: Path) -> tuple[str, bool] | None:
    if not (root / ".git").exists() or not all((root / part).is_dir() for part in _PARTS):
        return None
    # A hook's variables would point git at another repository.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
        done = subprocess.run(command, env=variables, capture_output=True, check=True, timeout=_SECONDS_FOR_GIT)
        return done.stdout.decode(errors="replace").strip()

    with suppress(OSError, subprocess.SubprocessError):
        return git("rev-parse", "HEAD"), bool(git("status", "--porcelain", "--untracked-files=all", "--", *_PARTS))
    return None


def _installed_from(package: Path) -> tuple[str, bool] | None:
    """By pip's note (PEP 610) of the git address or the folder that it installed this package from."""
    from urllib.request import url2pathname

    with suppress(OSError, ValueError, KeyError):
        for installed in metadata.distributions(name="adaudit", path=[str(package.parent)]):
            note = json.loads(installed.read_text("direct_url.json") or "{}")
            if "vcs_info" in note:
                return note["vcs_info"]["commit_id"], False
            root = Path(url2pathname(urlsplit(note["url"]).path))
            # The clone may have moved on since.
            if "dir_info" in note and _code(*(root / part for part in _PARTS)) == software_versions()["code"]:
                return _checkout(root)
    return None


def _code(package: Path, wiring: Path, suites: Path) -> str:
    # A wheel holds the last two inside the first, and must get the same hash as a checkout.
    return code_version(
        *(path for path in in_path_order(package.iterdir()) if path not in (wiring, suites)), wiring, suites
    )
