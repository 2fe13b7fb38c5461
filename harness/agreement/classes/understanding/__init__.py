"""Finding the role of each of a module's weights. `understand` takes these steps in turn:

messages   the projection, the heads, the activation and the edges' direction, from `responses`
scoring    of the `scorers` and `constants` that it may have, those that give its attention
extras     the biases and residuals that are left
"""
