"""Numba kernels over compressed sparse rows, behind `fused` and the sparse projection."""
