"""The parts of `meta_analysis`. NumPy keeps the ragged lists, and kernels do the arithmetic."""
