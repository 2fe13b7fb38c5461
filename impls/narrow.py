"""GAT on an input that is narrower than a head: sum over the neighbours first, and project after.

Less then passes along each edge. It is exact, as sum(alpha W x) = W sum(alpha x) and
a . W x = (a W) . x.
"""

from torch import Tensor


def is_narrow(inputs: int, features: int) -> bool:
    return 2 * inputs <= features


def unprojected(x: Tensor, weight: Tensor, *vectors: Tensor) -> list[Tensor]:
    """x for each head, [nodes, heads, in], and the attention vectors that score it, [heads, in].

    `weight` is [in, heads, features].
    """
    copies = x.unsqueeze(1).repeat(1, weight.shape[1], 1)
    return [copies, *((weight * vector).sum(2).T for vector in vectors)]
