"""Study tables in, the same kind of table out: `evidax.tables.score(frame, "ttest")`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
