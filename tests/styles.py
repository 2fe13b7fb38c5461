"""One GAT layer, written in many styles. `attend` is the mathematics that they all share."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


class Core(nn.Module):
    def __init__(self, inputs, heads, features, slope=0.2, rate=0.0):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, heads, features) / inputs**0.5)
        self.vectors = nn.Parameter(torch.randn(2, heads, features))
        self.slope, self.rate = slope, rate

    def attend(self, x, bias):
        """bias [targets, sources] is added to the scores. Gives [nodes, heads, features]."""
        h = torch.einsum("ni,ihf->nhf", x, self.weight)
        target, source = torch.einsum("nhf,ehf->enh", h, self.vectors)
        scores = F.leaky_relu(target[:, None] + source[None], self.slope) + bias[..., None]
        attention = F.dropout(scores.softmax(1), self.rate, self.training)
        return torch.einsum("tsh,shf->thf", attention, h)

    def on_adjacency(self, x, adjacency):
        counts = adjacency.to(x.dtype)
        assert counts.shape == (len(x), len(x))
        return self.attend(x, counts.log().clamp(min=-1e9))

    def on_edges(self, x, source, target):
        counts = x.new_zeros(len(x), len(x))
        return self.on_adjacency(x, counts.index_put((target, source), x.new_ones(()), True))


class Plain(Core):
    def __init__(self, in_features, out_features, heads=1, negative_slope=0.2, dropout=0.0):
        super().__init__(in_features, heads, out_features, negative_slope, dropout)

    def forward(self, x, edge_index):
        return self.on_edges(x, *edge_index).flatten(1)


class OneHeadWithElu(Core):
    def __init__(self, nin, nout, dropout, alpha, concat=True):
        super().__init__(nin, 1, nout, alpha, dropout)
        self.concat = concat

    def forward(self, input, adj):
        print("a line that nobody wants")
        out = self.on_adjacency(input, adj > 0)[:, 0]
        return F.elu(out) if self.concat else out


class HeadsFirstAndBatched(Core):
    def __init__(self, n_head, f_in, f_out, attn_dropout):
        super().__init__(f_in, n_head, f_out, rate=attn_dropout)

    def forward(self, h, adj):
        _, nodes, _ = h.shape
        bias = h.new_zeros(nodes, nodes).masked_fill(1 - adj[0], -torch.inf)  # wants uint8
        return self.attend(h[0], bias).transpose(0, 1)[None]


class TotalWidthAndHeadsLast(Core):
    def __init__(self, d_in, d_out, num_heads):
        assert d_out % num_heads == 0
        super().__init__(d_in, num_heads, d_out // num_heads)

    def forward(self, adj_mat, node_feats):
        attention = adj_mat[:, :, 0]
        return attention, self.on_adjacency(node_feats, attention).transpose(1, 2)


class AveragesByDefault(Core):
    def __init__(self, input_dim, output_dim, n_heads, concat=False):
        super().__init__(input_dim, n_heads, output_dim // n_heads if concat else output_dim)
        self.concat = concat

    def forward(self, x, adj):
        out = self.on_adjacency(x, adj)
        return out.flatten(1) if self.concat else out.mean(1)


class BiasMaskInATuple(Plain):
    """It runs on a 0/1 adjacency too, and then attends to every node."""

    def forward(self, data):
        x, mask = data
        return self.attend(x, mask).flatten(1), mask


class TrueMeansMasked(Plain):
    def forward(self, x, mask=None):
        bias = x.new_zeros(len(x), len(x))
        return self.attend(x, bias if mask is None else bias.masked_fill(mask.bool(), -1e9))


class ChannelsFirst(Plain):
    def forward(self, seq, bias_mat):
        return self.attend(seq[0].T, bias_mat[0]).flatten(1).T[None]


class SparseAdjacency(Plain):
    def forward(self, x, adj):
        target, source = adj.indices()
        return self.on_edges(x, source, target)


class ScipyAdjacency(Plain):
    def forward(self, x, adj):
        return self.on_adjacency(x, torch.from_numpy(adj.toarray()))


class NumpyAdjacency(Plain):
    def forward(self, x, adj):
        return self.on_adjacency(x, torch.from_numpy(adj))


class EdgePairs(Plain):
    """It runs on [2, edges] too, as on a graph of two edges."""

    def forward(self, x, edges):
        loops = torch.eye(len(x), dtype=x.dtype)
        return self.on_adjacency(x, loops.index_put((edges[:, 1], edges[:, 0]), x.new_ones(())))


class TwoListsAndExtras(Plain):
    def forward(self, h, src, dst, edge_attr, num_nodes):
        assert num_nodes == len(h) and edge_attr is None
        return list(self.on_edges(h, src, dst).unbind(1))


class PygData(Plain):
    def forward(self, data):
        return {"x": self.on_edges(data.x, *data.edge_index)}


class DglGraphFirst(Plain):
    def forward(self, g, h):
        g.ndata["h"] = h
        return self.on_edges(g.ndata["h"], *g.edges())


class GraphInConstructor(Core):
    def __init__(self, adj, c_in, c_out, n_nodes, K=8):
        super().__init__(c_in, K, c_out)
        self.register_buffer("is_edge", adj.reshape(n_nodes, n_nodes) > 0)

    def forward(self, x):
        return self.on_adjacency(x, self.is_edge)


class Configured(Plain):
    def __init__(self, args):
        self.name = args.run_name, args.lr, args.seed, args.epochs
        super().__init__(args.input_size, args["hidden"], args.n_heads, dropout=args.dropout)


class Nameless(Plain):
    def __init__(self, m, o, p, q):
        super().__init__(m, o, dropout=p, negative_slope=q)

    def forward(self, u, w):
        return super().forward(u, w)


class PairOfSizes(Plain):
    def __init__(self, dims, heads, activation, device):
        super().__init__(*dims, heads)
        self.to(device)
        self.activation = activation

    def forward(self, x, edge_index):
        return self.activation(super().forward(x, edge_index))


class PassesOnArguments(Plain):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


class ForItsOwnMachine(Plain):
    def __init__(self, in_dim, out_dim, heads):
        super().__init__(in_dim, out_dim, heads)
        self.cuda()

    def forward(self, x, adj):
        out = torch.zeros(len(x), 1, 1, device="cuda:0", dtype=torch.float32).to("cuda")
        out = out * torch.cuda.FloatTensor([1])
        return out + self.on_adjacency(x.float().cuda(), adj.type(torch.FloatTensor))


class WritesToItsArguments(Plain):
    def forward(self, x, adj):
        x *= 2
        adj *= 3
        return self.on_adjacency(x / 2, adj == 3)


class Lazy(Core):
    def __init__(self, units, heads):
        nn.Module.__init__(self)
        self.sizes = heads, units

    def forward(self, x, edge_index):
        if not hasattr(self, "weight"):
            made = Core(x.shape[1], *self.sizes)
            self.weight, self.vectors, self.slope, self.rate = made.weight, made.vectors, 0.2, 0
        return self.on_edges(x, *edge_index)


class Uninitialised(Plain):
    def __init__(self, in_size, out_size, heads):
        super().__init__(in_size, out_size, heads)
        self.weight = nn.Parameter(torch.Tensor(in_size, heads, out_size))
        self.vectors = nn.Parameter(torch.empty(2, heads, out_size))


class AllZeros(Plain):
    def __init__(self, in_size, out_size, heads):
        super().__init__(in_size, out_size, heads)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)


class DrawsFromNumpy(Plain):
    def __init__(self, in_size, out_size, heads):
        super().__init__(in_size, out_size, heads)
        self.vectors.data = torch.tensor(np.random.randn(out_size, heads, 2)).permute(2, 1, 0)


class AgainstTheEdges(Plain):
    def forward(self, x, edge_index):
        return self.on_edges(x, edge_index[1], edge_index[0])


class AlwaysAddsLoops(Plain):
    def forward(self, x, adj):
        return self.on_adjacency(x, adj + torch.eye(len(x)))


class FixedRelu(Plain):
    def forward(self, x, edge_index):
        return self.on_edges(x, *edge_index).relu().flatten(1)
