"""Attention of every node to every node, exactly, in O(N log N)."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, pad


def attend_to_all(t: Tensor, s: Tensor, values: Tensor, slope: float) -> Tensor:
    """out[i] = sum_j softmax_j(LeakyReLU(t[i] + s[j])) values[j], for a slope from 0 to 1.

    exp(LeakyReLU(t + s)) is exp(t) exp(s) where s > -t, and exp(slope t) exp(slope s) elsewhere.
    With the sources sorted by s, each side's sum is a prefix sum.
    """
    s, order = s.T.sort()  # [heads, nodes]
    values = values.permute(1, 2, 0)  # [heads, features, nodes]
    values = values.gather(2, order[:, None].expand_as(values))
    values = pad(values, (0, 0, 0, 1), value=1)  # a feature of ones sums to the softmax's norm

    top = s[:, -1:].detach()  # scores are taken relative to each row's largest
    below = (values * (slope * (s - top)).exp()[:, None]).cumsum(2)
    above = (values * (s - top).exp()[:, None]).flip(2).cumsum(2)
    peak = t.T + top
    largest = leaky_relu(peak, slope).detach()

    def side(sums: Tensor, count: Tensor, score: Tensor) -> Tensor:
        picked = pad(sums, (1, 0)).gather(2, count[:, None].expand(-1, sums.shape[1], -1))
        return picked * (score - largest).exp()[:, None]

    split = torch.searchsorted(s.contiguous(), -t.T.contiguous(), right=True)
    sums = side(below, split, slope * peak) + side(above, s.shape[1] - split, peak)
    return (sums[:, :-1] / sums[:, -1:]).permute(2, 0, 1)
