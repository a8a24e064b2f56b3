"""Which software this is: enough to tell another version's results from tampering."""

import platform
import re
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.resources import files
from pathlib import Path

import audit_pipeline
from audit_pipeline.storage.files import code_version, sha256_json


@cache
def software_versions() -> dict[str, str]:
    """A hash of adaudit's files, and the version of Python, of each direct dependency and of each plug-in."""
    package = Path(audit_pipeline.__file__).parent
    wiring, suites = (Path(str(files(f"audit_pipeline.{name}"))) for name in ("assets", "expectations"))
    # A wheel holds the last two inside the first, and must get the same hash as a checkout.
    parts = [path for path in sorted(package.iterdir()) if path not in (wiring, suites)]
    versions = {
        "adaudit": audit_pipeline.__version__,
        "code": code_version(*parts, wiring, suites),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }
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
