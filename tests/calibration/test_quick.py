import numpy as np
import pytest
from scipy.stats import norm

from tests.calibration import judges, nulls

QUICK = [
    pytest.param(case, id=f"{topic}: {case}")
    for topic in judges.TOPICS
    for case in judges.cases_of(topic)
    if case.quick
]


@pytest.mark.parametrize("case", QUICK)
def test_case_is_within_chance_of_its_bounds(case, request):
    if case.scenario.needs_reference:
        request.getfixturevalue("reference")
    for figure in case.run(case.quick, seed=0):
        assert figure.plausible, f"{figure.measure.name}: {figure.value:.3f}"


@pytest.mark.parametrize(("spread", "sound"), [(1, True), (1.5, False)])
def test_judges_tell_sound_statistics_from_liberal_ones(spread, sound):
    scenario = nulls.Scenario("z", lambda rng: rng.normal(0, spread, 20))

    def p_values(z):
        return 2 * norm.sf(np.abs(z))

    cases = [
        *judges.rejections("z", p_values, scenario),
        *judges.discoveries("z", lambda z: p_values(z) <= 0.05 / len(z), scenario),
        *judges.coverage("z", lambda z: (z - 1.96, z + 1.96, 0), scenario),
        *judges.null_share("z", lambda z: z**2 / 25, scenario),
    ]
    for case in cases:
        assert {figure.plausible for figure in case.run(20, seed=0)} == {sound}
