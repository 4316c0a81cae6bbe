"""The t test on NumPy rows: each goes to the quickest rule that suits its prior."""

import numpy as np

from evidax.analyses import informed, jzs, sampled_ttest
from evidax.analyses.engine import entry_point
from evidax.vocabulary.catalog import ttest as description
from evidax.vocabulary.catalog.ttest import TTestOptions
from evidax.vocabulary.columns import Columns, Floats, is_zero
from evidax.vocabulary.effect_test import GRADIENT_IMPRECISE
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.problems import NOT_COMPUTABLE

ttest = entry_point(description.ttest)


def score(columns: Columns, options: TTestOptions) -> Scores:
    if options.method == "nuts":
        return sampled_ttest.score(columns, options)
    fields = _bayes_factor_fields(columns, options)
    if not options.posterior and _all_central(columns, options):
        return Scores(fields)
    if options.posterior:
        fields |= informed.t_tests(columns, options).summary(options)
    central = (columns["location"] == 0) & options.suits_jzs
    imprecise = informed.imprecise_gradients(fields, np.where(central, np.inf, columns["scale"]))
    return Scores(
        fields, {NOT_COMPUTABLE: informed.failures(fields), GRADIENT_IMPRECISE: imprecise}
    )


def _all_central(columns: Columns, options: TTestOptions) -> bool:
    return options.suits_jzs and is_zero(columns["location"])


def _bayes_factor_fields(columns: Columns, options: TTestOptions) -> dict[str, Floats]:
    """By the JZS rules where a Cauchy prior is at 0, and by the general one elsewhere."""
    if _all_central(columns, options):
        rows = columns["t"], columns["n1"], columns["n2"], columns["scale"]
        return jzs.bayes_factor_fields(rows, options.sign or 0, options.gradient)
    central = columns["location"] == 0
    if not (options.suits_jzs and central.any()):
        return informed.bayes_factor_fields(informed.t_tests(columns, options), options)
    fields: dict[str, Floats] = {}
    for part in (central, ~central):
        some = {name: column[part] for name, column in columns.items()}
        for name, values in _bayes_factor_fields(some, options).items():
            fields.setdefault(name, np.empty(len(part)))[part] = values
    return fields
