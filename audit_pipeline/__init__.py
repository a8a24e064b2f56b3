"""adaudit: who was shown which housing, employment and credit ads."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .publish.notebook import StudyTables

__version__ = "0.1.0"

os.environ["GX_ANALYTICS_ENABLED"] = "false"
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"

# In a checkout, assets/ and expectations/ stand beside this package; in a wheel, inside it.
if not (Path(__file__).parent / "assets").is_dir():
    __path__.append(str(Path(__file__).parent.parent))


def open_study(path: str | os.PathLike[str] | None = None) -> "StudyTables":
    """The tables of the study in this folder, else in ADAUDIT_STUDY, else in ./study. They can only be read."""
    # Every module imports this one. So the import waits until here, and is relative, which no code version follows.
    from .publish.notebook import StudyTables

    return StudyTables(path)
