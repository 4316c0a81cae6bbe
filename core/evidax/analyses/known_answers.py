"""Published or independently computed answers, for each analysis's main paths."""

from math import log
from typing import Any, NamedTuple

from evidax.vocabulary.catalog.anova import anova
from evidax.vocabulary.catalog.anova_from_f import anova_from_f
from evidax.vocabulary.catalog.binomial import binomial
from evidax.vocabulary.catalog.compare_binomial import compare_binomial
from evidax.vocabulary.catalog.compare_ttest import compare_ttest
from evidax.vocabulary.catalog.correlation import correlation
from evidax.vocabulary.catalog.lr_asymptotic import lr_asymptotic
from evidax.vocabulary.catalog.lr_binomial import lr_binomial
from evidax.vocabulary.catalog.lr_elimination import lr_elimination
from evidax.vocabulary.catalog.lr_normal import lr_normal
from evidax.vocabulary.catalog.lr_regression import lr_regression
from evidax.vocabulary.catalog.lr_regression_from_data import lr_regression_from_data
from evidax.vocabulary.catalog.meta_analysis import meta_analysis
from evidax.vocabulary.catalog.meta_ttest import meta_ttest
from evidax.vocabulary.catalog.order_regression import order_regression
from evidax.vocabulary.catalog.order_test import order_test
from evidax.vocabulary.catalog.regression import regression
from evidax.vocabulary.catalog.restrict import restrict
from evidax.vocabulary.catalog.sensitivity import sensitivity
from evidax.vocabulary.catalog.ttest import ttest
from evidax.vocabulary.jobs import Job
from evidax.vocabulary.priors import Cauchy, Normal


class KnownAnswer(NamedTuple):
    job: Job[Any]  # of one row
    field: str
    value: float
    tolerance: float = 1e-6


_PARTICLES = 106_298, 527_135, 0.2  # Stone's count
_DISGUST = [28.72, 30, 31.94], [6.43662987, 7.403804868, 6.257762526], [50, 50, 50]  # Morey's
_UNBALANCED = [9.207, 9.931, 10.32, 9.949], [1.956, 1.943, 1.954, 2.162], [15, 30, 44, 141]
_BEM = [-0.15, 2.39, 2.42, 2.43], [100, 150, 97, 99]
_EFFECTS = [1.0386, 0.4613, 0.9044, 1.0994, 0.5888], [0.0731, 0.3388, 0.4879, 0.1023, 0.4396]
# A regression on a group indicator is a t test: here t = 1.80, with p = 0.122.
_TWO_GROUPS = [1, 2, 3, 5, 3, 4, 6, 7], [[0]] * 4 + [[1]] * 4
_ONE_MINUS_P = 0.87804758
_MONTE_CARLO = 0.04

KNOWN_ANSWERS = (
    KnownAnswer(ttest(2, 20, 20), "log_bf10", 0.37427065),  # by the quick rule
    KnownAnswer(ttest(-1.57, 50, alternative="greater"), "log_bf10", -2.74929019),
    KnownAnswer(ttest(6, 20), "log_bf10", 7.79491634),  # by the general one
    KnownAnswer(ttest(6, 20, alternative="less"), "log_bf10", -2.93605901),
    KnownAnswer(ttest(2, 20, 20, prior=Normal(0.707)), "log_bf10", log(2.04756225)),
    KnownAnswer(correlation(0.6, 20, scale=1), "log_bf10", log(10.633616)),  # by the series
    KnownAnswer(correlation(0.6, 20, scale=1, alternative="less"), "log_bf10", log(0.08244773)),
    KnownAnswer(binomial(*_PARTICLES), "log_bf10", -log(8.114854)),
    KnownAnswer(anova(*_DISGUST), "log_bf10", log(0.773816)),
    KnownAnswer(anova(*_UNBALANCED), "log_bf10", -2.22548404),
    KnownAnswer(anova_from_f(4, 2, 20), "log_bf10", 0.37427065),
    KnownAnswer(regression(0.82, 51, 4, scale=0.5), "log_bf10", 31.72688588),
    KnownAnswer(order_test(*_DISGUST, "m1 < m2 < m3"), "log_bf_r0", log(3.36041), _MONTE_CARLO),
    KnownAnswer(
        order_regression(*_TWO_GROUPS, "b > 0", names=["b"]), "log_bf_r0", 0.721461, _MONTE_CARLO
    ),
    KnownAnswer(restrict(2, 0.9), "log_bf_r0", log(3.6)),
    KnownAnswer(lr_normal(2, 24, 0.1), "probability_below", 0.15507526),
    KnownAnswer(lr_binomial(*_PARTICLES, 0.1), "probability_below", 0.96344887),
    KnownAnswer(lr_asymptotic(0.05, 3, 1), "probability_below", 0.95),
    KnownAnswer(lr_regression(4, 1, 24, 0.1), "probability_below", 0.15507526),
    KnownAnswer(lr_regression(4, 2, 24, 1), "probability_below", 1 - 0.75**12),  # 1 − p
    KnownAnswer(lr_regression_from_data(*_TWO_GROUPS, 1), "probability_below", _ONE_MINUS_P),
    KnownAnswer(lr_elimination(*_TWO_GROUPS, 1), "step_probability_below", _ONE_MINUS_P),
    KnownAnswer(compare_ttest(2, 25), "probability_below", 0.15507526),
    KnownAnswer(compare_binomial(*_PARTICLES), "probability_below", 0.96344887),
    KnownAnswer(
        meta_ttest(*_BEM, alternative="greater", prior=Cauchy(1)), "log_bf10", log(38.682476)
    ),
    KnownAnswer(
        meta_analysis(*_EFFECTS, measure="d", alternative="greater", prior=Cauchy(1.1926)),
        "log_bf_effect",
        6.54008961,
    ),
    KnownAnswer(sensitivity("ttest", 6, 20), "elasticity", 0.46224328),
)
