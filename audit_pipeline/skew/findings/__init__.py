"""Findings: what may be said, in one careful sentence each, and what could not be looked for."""

from pathlib import Path
from pkgutil import iter_modules

KIND_NAMES = tuple(module.name for module in iter_modules([str(Path(__file__).with_name("kinds"))]))
"""Read from the folder: every measure imports the settings, and would be built again whenever a kind was edited."""
