"""Pure JAX functions, for use under your own jit, vmap, grad, jacfwd and hessian.

They need float64: `jax.config.update("jax_enable_x64", True)`. A bad row gives NaN.
"""

import jax
import lazy_loader

from evidax.vocabulary.priors import FAMILIES

for _family in FAMILIES:
    jax.tree_util.register_dataclass(_family)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
