"""The kernels behind `fused`, the drop-in layers and the sparse projection.

operator.py is the way in. It runs cpu.py, on Numba, or gpu/, on Triton.
"""
