"""NumPy in, NumPy out: one module per analysis, and the engine that runs them."""
