"""What readers share: the meaning of tables, arrays, labels and splits as people save them."""
