import numpy as np
import pytest

from evidax.analyses.ttests.spec.ttest import ANALYSIS, TTestOptions, ttest
from evidax.engine.running import run
from evidax.spec.jobs import make_job
from evidax.spec.priors import Beta, StudentT
from evidax.spec.problems import ArgumentError


@pytest.mark.parametrize(
    ("argument", "options"),
    [
        ("prior", {"prior": Beta()}),
        ("prior", {"prior": 0.7}),
        ("interval", {"interval": (1, 1)}),
        ("interval", {"interval": 0.1}),
        ("interval", {"interval": (0, np.nan)}),
        ("interval", {"interval": (0, 1, 2)}),
        ("interval", {"interval": ([0, 0], [1, 2])}),
        ("interval", {"interval": (0, 1e9)}),
        ("interval", {"interval": (-1, 0), "alternative": "greater"}),
        ("null_interval", {"null_interval": (-1, np.inf), "alternative": "greater"}),
        ("null_interval", {"null_interval": (-1, 1), "interval": (1, 2)}),
        ("credible_level", {"credible_level": 95}),
        ("method", {"method": "nuts", "gradient": True}),
    ],
)
def test_a_mistake_in_the_call_names_its_argument(argument, options):
    with pytest.raises(ArgumentError) as caught:
        ttest(2, 20, **options)
    assert caught.value.argument == argument


def test_the_alternative_cuts_an_interval_to_its_side():
    options = TTestOptions(alternative="less", interval=np.array([-2, 1]))
    assert options.regions[0] == (-2, 0)
    assert TTestOptions(interval=(0, np.inf)).suits_jzs


def test_degrees_of_freedom_that_the_family_lacks_are_not_ignored():
    job = make_job(ANALYSIS, TTestOptions(), {"t": 2, "n1": 20, "prior_df": [0, 3]})
    assert list(run(job).status) == ["ok", "prior_df_mismatch"]


def test_the_method_states_the_hypotheses_and_every_parameter():
    job = ttest(2, 20, prior=StudentT(3, 0.102, 0.35), null_interval=(-0.1, 0.1))
    sentence = ANALYSIS.method(job.columns, job.options)
    assert "null interval (-0.1, 0.1)" in sentence
    assert "Student t prior of scale 0.102, location 0.35 and df 3" in sentence
