"""PyG's `GATConv` and `GATv2Conv` on fused kernels. Change the import, and nothing else."""

from impls.drop_in import GATConv, GATv2Conv

__all__ = ["GATConv", "GATv2Conv"]
