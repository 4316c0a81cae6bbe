"""The balanced one-way design, from its F statistic."""

from numpy.typing import ArrayLike

from evidax.analyses.linear.spec.anova import SCALE, AnovaResult, method
from evidax.spec.analysis import Analysis
from evidax.spec.columns import LARGEST_COUNT, Column
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.scaled import GradientOptions

F = Column(
    "f",
    "The F statistic.",
    typical=1.0,
    lower=0,
    upper=1e30,
    headers=("f", "f_value", "f_stat", "f_statistic"),
)
GROUPS = Column(
    "groups", "The number of groups.", typical=3.0, lower=2, upper=1e4, headers=("groups", "k")
)
N_PER_GROUP = Column(
    "n_per_group",
    "The number of observations in each group.",
    typical=20.0,
    lower=2,
    upper=LARGEST_COUNT,
)

ANALYSIS = Analysis(
    name="anova_from_f",
    scorer="evidax.analyses.linear.scoring:score_anova_from_f",
    columns=(F, GROUPS, N_PER_GROUP, SCALE),
    options=GradientOptions,
    result=AnovaResult,
    method=method,
    cost=lambda shapes, options: 0.35,
)


def anova_from_f(
    f: ArrayLike,
    groups: ArrayLike,
    n_per_group: ArrayLike,
    *,
    scale: ArrayLike = 0.5,
    gradient: bool = False,
) -> Job[AnovaResult]:
    """JZS Bayes factors for one-way designs with groups of equal size. Arguments broadcast.

    With unequal sizes F does not determine the Bayes factor: use `evidax.anova`.

    Args:
        f: The F statistic.
        groups: The number of groups.
        n_per_group: The number of observations in each group.
        scale: The prior's scale, BayesFactor's `rscaleFixed`.
        gradient: Also give `dlog_bf10_dscale`.

    >>> import evidax
    >>> print(evidax.anova_from_f(2.9124, groups=3, n_per_group=50).bf10.round(3))
    0.774
    """
    values = {"f": f, "groups": groups, "n_per_group": n_per_group, "scale": scale}
    return make_job(ANALYSIS, GradientOptions.among(locals()), values)


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(anova_from_f(4, 2, 20), "log_bf10", 0.37427065)]
