"""adaudit: who was shown which housing, employment and credit ads."""

import os
from pathlib import Path

__version__ = "0.1.0"

os.environ["GX_ANALYTICS_ENABLED"] = "false"
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"

# In a checkout, assets/ and expectations/ stand beside this package; in a wheel, inside it.
if not (Path(__file__).parent / "assets").is_dir():
    __path__.append(str(Path(__file__).parent.parent))
