"""Natural pairs: one advertiser's ads for two occupations, the observational form of Imana et al. 2021."""

from collections.abc import Iterator

import numpy as np

from audit_pipeline.skew.slopes import Figures, t_test
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage.sql import Source

PAIR = "occupation_pair"
_KEY = ("platform", "country", "first_occupation", "second_occupation")


def occupation_pairs(audiences: Source) -> Iterator[Figures]:
    """Rows of `job_measures`. Each advertiser counts once."""
    sums = advertiser_sums(SQL / "named_jobs.sql", SQL / "occupation_pairs.sql", ad_audiences=audiences)
    for key, pair in sums.partition_by(_KEY, as_dict=True).items():
        first, second = (pair[name].to_numpy() for name in ("first_share", "second_share"))
        difference = float((first - second).mean())
        shifts = (difference - first + second) / max(pair.height - 1, 1)
        test = t_test(difference, shifts, np.ones(pair.height))
        yield {
            **dict(zip(_KEY, key, strict=True)),
            **{name: min(max(value, -1.0), 1.0) for name, value in test.items()},
            "measure": PAIR,
            "ad_set": "open",
            "audience_group": "female",
            "ads": pair["ads"].sum(),
            "advertisers": pair.height,
            "first_share": float(first.mean()),
            "second_share": float(second.mean()),
        }
