"""GAT layers: the contract, and one module per implementation, each with a function `layer`."""

BUILT_IN = ("handwritten", "pyg", "dgl", "dense", "fused")
