"""NumPyro models on sufficient statistics, for use with your own samplers. They need float64."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
