import pytest

from tests.blind_samples import coverage


@pytest.mark.parametrize("size", [60, 200, 600])
def test_intervals_from_a_blind_sample_cover_the_truth(size):
    found = coverage(range(1000, 1300), size)
    print(size, {name: round(value, 3) for name, value in found.items()})
    assert min(found["precision"], found["recall"], found["difference"]) >= 0.93
    assert abs(found["corrected_gap"]) < 0.01 < 0.05 < found["model_gap"]
