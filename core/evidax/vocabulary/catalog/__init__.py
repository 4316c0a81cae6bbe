"""One module per analysis: its columns, options and result, and the signature of its call."""

import functools
import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evidax.vocabulary.analysis import Analysis

# Kept here, so that listing the analyses imports none of them.
SUMMARIES = {
    "ttest": "Bayes factors for one-sample, paired and independent t tests.",
    "correlation": "Bayes factors for Pearson correlations.",
    "binomial": "Bayes factors for proportions.",
    "anova": "Bayes factors for one-way designs, from group means, sds and sizes.",
    "anova_from_f": "Bayes factors for balanced one-way designs, from F.",
    "regression": "Bayes factors for linear regressions, from R².",
    "order_test": "Bayes factors for orders and equalities among the means of one-way designs.",
    "order_regression": "Bayes factors for orders and equalities among the slopes of regressions.",
    "restrict": "Correct any Bayes factor, or BIC, AIC or DIC difference, for a restriction.",
    "lr_normal": "Posterior likelihood ratios for a normal mean, from t and df.",
    "lr_binomial": "Posterior likelihood ratios for proportions.",
    "lr_asymptotic": "Large-sample posterior likelihood ratios, from a p value or a χ² statistic.",
    "lr_regression": "Posterior likelihood ratios for sets of regression coefficients, from F.",
    "lr_regression_from_data": "Posterior likelihood ratios for coefficients, from raw data.",
    "lr_elimination": "Backward elimination of predictors by the posterior likelihood ratio.",
    "compare_ttest": "The p value, Bayes factor and posterior likelihood ratio of t tests.",
    "compare_binomial": "The p value, Bayes factor and posterior likelihood ratio of counts.",
    "meta_ttest": "Bayes factors for one effect that is common to several t tests.",
    "meta_analysis": "Fixed-effect, random-effects and model-averaged meta-analysis.",
    "sensitivity": "How Bayes factors depend on the scale of the prior.",
}
# Sensitivity has no description of its own: `sensitivity.of` derives one from another's.
NAMES = tuple(name for name in SUMMARIES if name != "sensitivity")


@functools.cache
def load(name: str) -> "Analysis[Any]":
    """The description of the analysis with that name."""
    analysis: Analysis[Any] = importlib.import_module(f"{__name__}.{name}").ANALYSIS
    return analysis
