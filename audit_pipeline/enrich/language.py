"""Which language a text is in, by py3langid's model."""

from collections.abc import Sequence
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

CORPUS_LANGUAGES = (
    *("bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "ga", "hr"),
    *("hu", "it", "lt", "lv", "mt", "nl", "pl", "pt", "ro", "sk", "sl", "sv"),
)
"""The official languages of the EU."""

ENCODER_LANGUAGES = (
    *("ar", "ca", "fa", "gl", "gu", "he", "hi", "hy", "id", "ja", "ka", "ko", "ku", "mk", "mn", "mr", "ms", "my", "no"),
    *("ru", "sq", "sr", "th", "tr", "uk", "ur", "vi", "zh"),
)
"""The others that the default encoder was trained on."""

_BYTES_READ = 240
_NAMED_FROM = 0.5
_FOREIGN_BELOW = 0.05
_LOADING = Lock()


def own_words(ads: pl.DataFrame) -> pl.Series:
    """Body and title. A page's name is often in another language."""
    return ads.select(pl.concat_str("text", "title", separator="\n", ignore_nulls=True)).to_series()


def identify_languages(texts: pl.Series, known: Sequence[str]) -> pl.DataFrame:
    """`language`, NULL if unsure; and `is_foreign`, if the text is surely in none of the known ones."""
    words = texts.str.slice(0, 2 * _BYTES_READ).str.normalize("NFKC").str.to_lowercase()
    words = words.str.replace_all(r"\p{Cf}", "").str.replace_all(r"(?:https?://\S+|www\.\S+|[^\p{L}\p{M}'])+", " ")
    chances, names = language_chances([text.encode()[:_BYTES_READ] for text in words.fill_null("")])
    best = pl.Series(names).gather(chances.argmax(axis=1))
    frame = pl.DataFrame(
        {"best": best, "chance": chances.max(axis=1), "known": chances[:, np.isin(names, known)].sum(axis=1)}
    )
    return frame.select(
        language=pl.when((pl.col("chance") >= _NAMED_FROM) & (pl.col("best") != "zxx")).then("best"),
        is_foreign=pl.col("known") < _FOREIGN_BELOW,
    )


def language_chances(texts: list[bytes]) -> tuple[Any, list[str]]:
    """What py3langid's `rank` gives. Stepping all texts through its automaton together is ten times faster."""
    from scipy.sparse import csr_matrix
    from scipy.special import softmax

    with _LOADING:
        moves, move_rows, features, log_chances, priors, names = _model()
    lengths = np.array([len(text) for text in texts])
    letters = np.array(texts, dtype=f"S{max(lengths.max(), 1)}").view(np.uint8).reshape(len(texts), -1)
    found, states = np.empty(letters.shape, np.int32), np.zeros(len(texts), np.int64)
    for place in range(letters.shape[1]):
        states = moves[move_rows[states] + letters[:, place]]
        found[:, place] = np.where(place < lengths, features[states], -1)
    rows, places = np.nonzero(found >= 0)
    counts = csr_matrix((np.ones(len(rows), np.float32), (rows, found[rows, places])), (len(texts), len(log_chances)))
    return softmax((counts.log1p() @ log_chances + priors) / np.sqrt(np.maximum(lengths, 1))[:, None], axis=1), names


@cache
def _model() -> tuple[Any, ...]:
    from py3langid.langid import MODEL_DIR, MODEL_FILE
    from py3langid.modelio import load_model

    log_chances, priors, names, moves, move_rows, features = load_model(MODEL_DIR / MODEL_FILE)
    automaton = np.asarray(moves), np.asarray(move_rows, np.int64) << 8, np.asarray(features)
    return *automaton, np.ascontiguousarray(log_chances, np.float32), priors, names
