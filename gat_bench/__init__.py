"""What users import. `gat_bench.nn` has the drop-in layers."""
