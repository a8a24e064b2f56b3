"""A model as named arrays. Never a pickle: opening a stranger's study must run no code."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

Weights = dict[str, Any]


def save_weights(weights: Weights, path: Path, *, compress: bool = True) -> None:
    with path.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, allow_pickle=False, **dict(sorted(weights.items())))


def load_weights(path: Path) -> Weights:
    with np.load(path, allow_pickle=False) as stored:
        return dict(stored)


def nested(name: str, weights: Weights) -> Weights:
    return {f"{name}.{key}": array for key, array in weights.items()}


def part(name: str, weights: Weights) -> Weights:
    return {key.removeprefix(f"{name}."): array for key, array in weights.items() if key.startswith(f"{name}.")}


def packed(strings: Iterable[str]) -> Any:
    return np.frombuffer("".join(f"{string}\0" for string in strings).encode(), np.uint8)


def unpacked(array: Any) -> pl.Series:
    return pl.Series(array.tobytes().decode().split("\0")[:-1], dtype=pl.String)
