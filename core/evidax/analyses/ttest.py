"""The t test on NumPy rows: each goes to the quickest rule that suits its prior."""

import numpy as np

from evidax.analyses import informed, jzs, sampled_ttest
from evidax.analyses.engine import entry_point
from evidax.vocabulary.catalog import ttest as description
from evidax.vocabulary.catalog.ttest import TTestOptions
from evidax.vocabulary.columns import Columns, Floats, without_repeats
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.problems import NOT_COMPUTABLE

ttest = entry_point(description.ttest)


def score(columns: Columns, options: TTestOptions) -> Scores:
    if options.method == "nuts":
        return sampled_ttest.score(columns, options)
    fields = _bayes_factor_fields(columns, options)
    if not options.posterior:
        return Scores(fields)
    fields |= informed.t_tests(columns, options).summary(options)
    return Scores(fields, {NOT_COMPUTABLE: informed.failures(fields)})


def _bayes_factor_fields(columns: Columns, options: TTestOptions) -> dict[str, Floats]:
    central = without_repeats(columns["location"]) == 0
    if not options.suits_jzs or not central.any():
        return informed.bayes_factor_fields(informed.t_tests(columns, options), options)
    if central.all():
        rows = [columns[name] for name in ("t", "n1", "n2", "scale")]
        return jzs.bayes_factor_fields(rows, options.sign or 0, options.gradient)
    fields: dict[str, Floats] = {}
    for part in (central, ~central):
        some = {name: column[part] for name, column in columns.items()}
        for name, values in _bayes_factor_fields(some, options).items():
            fields.setdefault(name, np.empty(len(part)))[part] = values
    return fields
