"""Figures for papers: `evidax.plots.robustness(evidax.ttest, 2.7, 40).savefig("figure.pdf")`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
