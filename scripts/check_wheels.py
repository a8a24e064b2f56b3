"""Says which locked dependencies have no wheel for a system, and so would need a compiler there.

Needs uv, as `make lock` does. uv resolves the lock once and names each release's wheels, which are not downloaded.
Usage: python scripts/check_wheels.py [LOCK_FILE]
"""

import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packaging import tags
from packaging.markers import Marker
from packaging.utils import parse_wheel_filename

PYTHONS = [(3, minor) for minor in range(11, 15)]

_WINDOWS = {"os_name": "nt", "sys_platform": "win32", "platform_system": "Windows"}
_MAC = {"os_name": "posix", "sys_platform": "darwin", "platform_system": "Darwin"}
SYSTEMS = {
    "Windows, x86-64": (_WINDOWS | {"platform_machine": "AMD64"}, ["win_amd64"]),
    "macOS 14, Apple silicon": (_MAC | {"platform_machine": "arm64"}, list(tags.mac_platforms((14, 0), "arm64"))),
    "macOS 14, Intel": (_MAC | {"platform_machine": "x86_64"}, list(tags.mac_platforms((14, 0), "x86_64"))),
}


def lacking(packages: list[dict[str, Any]], system: str, python: tuple[int, int]) -> Iterator[str]:
    """Of the packages of a pylock.toml, those that this system needs and has no wheel for."""
    markers, platforms = SYSTEMS[system]
    version, name = "{}.{}".format(*python), "cp{}{}".format(*python)
    markers = markers | {"python_version": version, "python_full_version": f"{version}.0"}
    usable = {*tags.cpython_tags(python, [name], platforms), *tags.compatible_tags(python, name, platforms)}
    for package in packages:
        if "marker" not in package or Marker(package["marker"]).evaluate(markers):
            files = (
                unquote(wheel.get("name") or wheel["url"].rpartition("/")[2]) for wheel in package.get("wheels", ())
            )
            if all(usable.isdisjoint(parse_wheel_filename(file)[3]) for file in files):
                yield f"{package['name']} {package['version']}"


def main(lock: str = str(Path(__file__).parents[1] / "requirements.lock")) -> None:
    options = ["--no-deps", "--universal", "--python-version", "3.11", "--format", "pylock.toml"]
    resolved = subprocess.run(["uv", "pip", "compile", lock, *options], stdout=subprocess.PIPE, check=True)
    packages = tomllib.loads(resolved.stdout.decode())["packages"]
    for system in SYSTEMS:
        for python in PYTHONS:
            missing = ", ".join(lacking(packages, system, python))
            print(f"{system}, Python 3.{python[1]}: {f'no wheel for {missing}' if missing else 'all have wheels'}")


if __name__ == "__main__":
    main(*sys.argv[1:])
