"""gat-bench: is a Graph Attention Network right, how fast is it, does it reproduce the paper?"""
