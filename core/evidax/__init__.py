"""Bayes factors and their kin for many studies at once."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use, so that importing is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
