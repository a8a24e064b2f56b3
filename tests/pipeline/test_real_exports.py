"""Real exports, against figures from a separate plain-Python reading of them."""

import pytest

from tests.support import SHARED, adaudit, query
from tests.support import needs_shared as pytestmark  # noqa: F401

EXPORTS = {
    "api-pages-nl": (636, 636, 0.5341),
    "api-page-no-text": (107, 107, 0.4968),
    "json-arrays-cz": (4821, 4718, 0.4555),
    "website-export-us": (582, 545, 0.5523),
    "api-2019-no-ids": (25, 25, 0.6326),
}
FIGURES = "select count(*), count(female_share), round(avg(female_share), 4) from ads left join ad_skew using (ad_id)"


@pytest.mark.parametrize("name", EXPORTS)
def test_alone(new_study, name):
    adaudit(new_study, "run", SHARED / "exports" / name)
    assert query(new_study, FIGURES) == [EXPORTS[name]]
    assert query(new_study, "from rejected_records") == []


def test_together(new_study):
    adaudit(new_study, "run", *(SHARED / "exports" / name for name in EXPORTS))
    for name, expected in EXPORTS.items():
        files = [path.name for path in (SHARED / "exports" / name).iterdir()]
        # Both API folders have a 3.json; the one without text has 107 records.
        size = {"api-pages-nl": "<> 107", "api-page-no-text": "= 107"}.get(name, "> 0")
        sources = f"select source_sha256 from sources where list_has_any(file_names, {files}) and records {size}"
        ads = f"select ad_id from observations where source_sha256 in ({sources})"
        assert query(new_study, f"{FIGURES} where ad_id in ({ads})") == [expected], name


@pytest.mark.parametrize(
    ("name", "cause"), [("refuse-advertiser-report", "Ad Library Report"), ("refuse-ids-unknown", "fb_ads.csv")]
)
def test_what_holds_no_usable_ads_is_refused(new_study, name, cause):
    assert cause in adaudit(new_study, "run", SHARED / "exports" / name, exit_code=1).stderr
