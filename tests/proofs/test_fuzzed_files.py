"""The full fuzz run of every reader."""

from tests.pipeline.test_containers import fuzz


def test_no_damaged_file_crashes_a_reader(tmp_path):
    assert fuzz(12_000, tmp_path) > 2000
