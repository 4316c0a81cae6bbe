"""The t test on NumPy rows: each goes to the quickest rule that suits its prior."""

import numpy as np

from evidax.analyses.ttests.scoring import informed, jzs
from evidax.analyses.ttests.scoring import sampled as sampled_ttest
from evidax.analyses.ttests.spec import ttest as spec
from evidax.analyses.ttests.spec.effect_test import GRADIENT_IMPRECISE
from evidax.analyses.ttests.spec.ttest import TTestOptions
from evidax.engine.running import entry_point
from evidax.spec.columns import Columns, Floats, Mask, is_zero
from evidax.spec.jobs import Scores
from evidax.spec.problems import NOT_COMPUTABLE

ttest = entry_point(spec.ttest)


def score_ttest(columns: Columns, options: TTestOptions) -> Scores:
    if options.method == "nuts":
        return sampled_ttest.score(columns, options)
    if options.suits_jzs and not options.posterior and is_zero(columns["location"]):
        return Scores(_by_jzs_rules(columns, options))
    central = (columns["location"] == 0) & options.suits_jzs
    fields = _bayes_factor_fields(columns, options, central)
    if options.posterior:
        fields |= informed.t_tests(columns, options).summary(options)
    imprecise = informed.imprecise_gradients(fields, np.where(central, np.inf, columns["scale"]))
    return Scores(
        fields, {NOT_COMPUTABLE: informed.failures(fields), GRADIENT_IMPRECISE: imprecise}
    )


def _by_jzs_rules(columns: Columns, options: TTestOptions) -> dict[str, Floats]:
    rows = columns["t"], columns["n1"], columns["n2"], columns["scale"]
    return jzs.bayes_factor_fields(rows, options.sign or 0, options.gradient)


def _bayes_factor_fields(
    columns: Columns, options: TTestOptions, central: Mask
) -> dict[str, Floats]:
    """By the JZS rules in the rows that are `central`, and by the general one in the rest."""
    if central.all():
        return _by_jzs_rules(columns, options)
    if not central.any():
        return informed.bayes_factor_fields(informed.t_tests(columns, options), options)
    fields: dict[str, Floats] = {}
    for part in (central, ~central):
        some = {name: column[part] for name, column in columns.items()}
        for name, values in _bayes_factor_fields(some, options, central[part]).items():
            fields.setdefault(name, np.empty(len(part)))[part] = values
    return fields
