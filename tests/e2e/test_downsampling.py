"""`points` thins a long curve, and keeps what one would look for in it."""

import pytest
from support.client import Client
from support.manifests import job

STEPS = 5000
LANDMARKS = {1234: "900", 2500: "nan", 3001: "-900", 4000: "inf"}


def test_peaks_ends_and_values_that_are_not_finite_stay(api: Client) -> None:
    landmarks = " ".join(f'$1 == {step} {{ v = "{value}" }}' for step, value in LANDMARKS.items())
    api.run(job("train", f'seq {STEPS} | awk \'{{ v = $1 % 7 }} {landmarks} {{ print "step=" $1, "loss=" v }}\''))
    whole = {point["step"]: point for point in api.curve("train", "loss")}
    assert len(whole) == STEPS

    for limit in (4, 5, 50, 501, STEPS - 1):
        (series,) = api.get(api.path("train", "/metrics"), metric="loss", points=limit)["series"]
        steps = [point["step"] for point in series["points"]]
        assert (series["total"], steps[0], steps[-1]) == (STEPS, 1, STEPS)
        assert limit // 4 <= len(steps) <= limit
        assert series["points"] == [whole[step] for step in sorted(set(steps))]
        assert limit < 50 or set(LANDMARKS) <= set(steps)
    assert api.curve("train", "loss", points=STEPS) == list(whole.values())


@pytest.mark.parametrize("limit", [3, 100_001, "many"])
def test_a_limit_out_of_range_is_refused(api: Client, limit: object) -> None:
    api.apply(job("train", "true"))
    assert "points" in api.get(api.path("train", "/metrics"), points=limit, status=400)["message"]
