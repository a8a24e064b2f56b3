"""Two pulls of one window from the stand-in, through the gate."""

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.gate.build import locked_build
from audit_pipeline.standin.server import serving
from audit_pipeline.standin.service import StandIn
from tests.collecting import WEEK, Waits, ads_starting, configure, pull
from tests.records import FLAT


def test_a_second_pull_shows_what_was_edited_and_what_vanished(new_study):
    waits = Waits()
    configure(new_study)
    with serving(StandIn(ads_starting(WEEK.start, WEEK.end))) as api:
        edited, gone = (ad["id"] for ad in api.ads[:2])
        pull(new_study, api, waits)
        waits.sleep(86_400)
        api.change(edited, ad_creative_bodies=[FLAT])
        api.vanish(gone)
        pull(new_study, api, waits, again=True)
    names = "sources rejected_records api_slices ad_queries ad_parts observations ad_changes vanished_ads"
    with locked_build(new_study, STEPS) as build:
        *_, changes, vanished = [build.run(name, "test").head for name in names.split()]
    assert changes.select("ad_id", "field", "later_value", "is_order_known").rows() == [(edited, "text", FLAT, True)]
    assert vanished["ad_id"].unique().to_list() == [gone]
