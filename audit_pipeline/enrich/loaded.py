"""Models that this process has loaded. Every part of a build shares them, whichever thread it is in."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

Model = TypeVar("Model")

_MOST_KEPT = 4

_loaded: dict[Hashable, Any] = {}
_loading = Lock()


def loaded_once(key: Hashable, load: Callable[[], Model]) -> Model:
    """`key` must change with anything that changes the model. The one that was used longest ago makes room."""
    with _loading:
        model: Model = _loaded.pop(key, None) or load()
        _loaded[key] = model
        if len(_loaded) > _MOST_KEPT:
            del _loaded[next(iter(_loaded))]
        return model
