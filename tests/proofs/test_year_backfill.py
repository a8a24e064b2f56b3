from tests.system.backfill import backfill_and_repair
from tests.system.conftest import browser, page  # noqa: F401


def test_a_year_is_backfilled_from_the_ui_and_its_failed_week_is_repaired_alone(new_study, page):  # noqa: F811
    backfill_and_repair(new_study, page, weeks=52)
