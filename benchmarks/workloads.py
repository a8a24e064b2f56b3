"""API pages of any size, for timing only."""

from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from pathlib import Path

import msgspec

from audit_pipeline.synthetic.generator import Ad, generate_ads

_PAGE = 500


def generated(ads: int) -> Iterator[Ad]:
    """Synthetic ads. Each seed brings new advertisers and new texts."""
    return islice(chain.from_iterable(renamed(generate_ads(seed), seed) for seed in count()), ads)


def read(pages: Path) -> Iterator[Ad]:
    for page in sorted(pages.glob("*.json")):
        yield from msgspec.json.decode(page.read_bytes())["data"]


def renamed(ads: Iterable[Ad], copy: int) -> Iterator[Ad]:
    """Ads with ids and texts that no other copy has."""
    # Letters, since the classifier takes all digits for one.
    mark = "q" + "".join("abcdefghij"[int(digit)] for digit in str(copy))
    for ad in ads:
        bodies = [f"{body} {mark}" for body in ad.get("ad_creative_bodies", ())]
        yield ad | {"id": f"{ad['id']}{copy:03}"} | ({"ad_creative_bodies": bodies} if bodies else {})


def write(ads: Iterable[Ad], folder: Path) -> Path:
    """One page at a time, so that a million ads are never in memory."""
    folder.mkdir()
    remaining = iter(ads)
    for number, page in enumerate(iter(lambda: list(islice(remaining, _PAGE)), [])):
        (folder / f"{folder.name}-{number:05}.json").write_bytes(msgspec.json.encode({"data": page}))
    return folder
