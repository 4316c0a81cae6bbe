"""One module per analysis: its columns, options and result, and the signature of its call."""

import importlib
from typing import Any

from evidax.vocabulary.analysis import Analysis

NAMES = ("ttest",)


def load(name: str) -> Analysis[Any]:
    """The description of the analysis with that name."""
    analysis: Analysis[Any] = importlib.import_module(f"{__name__}.{name}").ANALYSIS
    return analysis
