"""Attention on NVIDIA GPUs. Only a CUDA tensor brings this in, and with it Triton."""
