"""The command for each analysis."""

from evidax.vocabulary import catalog

_SHORT = {
    "order_test": "order",
    "lr_normal": "lr",
    "meta_analysis": "meta",
    "compare_ttest": "compare",
}
COMMANDS = {_SHORT.get(name, name).replace("_", "-"): name for name in catalog.SUMMARIES}
