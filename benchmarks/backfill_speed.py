"""The time and calls of a backfill through the Dagster daemon, against the stand-in, beside the least possible calls.

usage, from the project's root: python -m benchmarks.backfill_speed [WEEKS]
"""

import json
import sys
import tempfile
import time

from audit_pipeline.storage.study import Study
from tests.collecting import last_weeks, least_calls
from tests.system.backfill import collecting_ui, wait_for_pulls
from tests.system.servers import graphql


def main(count: str = "52") -> None:
    weeks = last_weeks(int(count))
    with tempfile.TemporaryDirectory() as folder, collecting_ui(Study.at(folder), weeks) as (address, api, settings):
        keys = json.dumps([week.key for week in weeks])
        request = f'{{assetSelection: [{{path: ["api_pulls"]}}], partitionNames: {keys}}}'
        began = time.perf_counter()
        graphql(address, f"mutation {{launchPartitionBackfill(backfillParams: {request}) {{__typename}}}}")
        succeeded = wait_for_pulls(address, len(weeks)).count("SUCCESS")
        seconds, least = time.perf_counter() - began, least_calls(api, settings, weeks)
        print(f"{succeeded} of {len(weeks)} weeks, {len(settings.queries)} queries each, {len(api.ads):,} ads")
        print(f"{seconds:.0f} s, {len(api.calls):,} calls, {len(api.calls) / least:.3f} times the least ({least:,})")


if __name__ == "__main__":
    main(*sys.argv[1:])
