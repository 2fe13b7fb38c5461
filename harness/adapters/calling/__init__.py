"""The ways in which a module may be called.

roles          what an argument's name suggests
graphs         the forms of a graph: edge lists, adjacencies, masks
values         what an argument of `forward` may be given
conventions    a value for every argument, the likeliest first
edge_habits    whether it reverses the edges or adds self-loops
outputs        from what it returns to [nodes, outputs]
surroundings   the dtype and device in which it runs
"""
