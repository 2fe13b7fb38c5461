"""gat_bench.nn gives what PyG gives, on the CPU and on a GPU if there is one."""

import copy
import gc
import pickle
import weakref

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.fx.experimental.proxy_tensor import make_fx
from torch_geometric import nn as pyg
from torch_geometric.explain.algorithm.utils import set_masks

from gat_bench import nn
from impls import linear
from impls.kernels.edges import cached_edges
from impls.kernels.operator import attend_op

GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
pytestmark = [
    pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=GPU)]),
    pytest.mark.parametrize("kind", ["GATConv", "GATv2Conv"]),
]


def twins(kind, device, inputs=5, features=3, heads=2, **options):
    """Ours and PyG's, each from the same seed."""
    convs = []
    for library in (pyg, nn):  # in this order, ours could inherit code generated for PyG's
        torch.manual_seed(0)
        convs.append(getattr(library, kind)(inputs, features, heads, **options).double().to(device))
    return convs[::-1]


def graph(device, sources=9, targets=9, edges=25):
    """With repeated edges, some self-loops, and a last target that no edge reaches."""
    rng = torch.Generator().manual_seed(1)
    x = torch.randn(sources, 5, dtype=torch.float64, generator=rng)
    ends = [torch.randint(count, (edges,), generator=rng) for count in (sources, targets - 1)]
    return x.to(device).requires_grad_(), torch.stack(ends).to(device)


def results(conv, x, edge_index, **options):
    """All that it returns, and every gradient."""
    torch.manual_seed(2)
    out = conv(x, edge_index, **options)
    found = [out[0], *out[1]] if isinstance(out, tuple) else [out]
    loss = sum(part.sin().sum() for part in found if part.requires_grad)
    inputs = x if isinstance(x, tuple) else [x]
    learned = [*(each for each in inputs if each.requires_grad), *conv.parameters()]
    return [*found, *torch.autograd.grad(loss, learned, materialize_grads=True)]


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-10, atol=1e-10)


@pytest.fixture
def kernels_only(monkeypatch):
    """Ours fails if it hands a call to PyG."""

    def refuse(conv, *arguments, **options):
        raise AssertionError("PyG's own code ran")

    for conv in (nn.GATConv, nn.GATv2Conv):
        conv(1, 1)  # the first instance makes PyG generate the method
        monkeypatch.setattr(conv, "edge_collect", refuse)


FLAGS = ["concat", "add_self_loops", "bias", "residual"]


def test_any_options(kind, device, kernels_only):
    @given(
        st.fixed_dictionaries(dict.fromkeys(FLAGS, st.booleans())),
        st.sampled_from([(2, 3), (9, 8), (1, 70)]),
        st.sampled_from([0.2, 0.0, -0.5]),
        st.sampled_from([0.0, 0.4]),
        st.sampled_from([None, 4, 12]),
        st.booleans(),
        st.booleans(),
    )
    def check(flags, shape, slope, dropout, targets, attention, other_weights):
        options = flags | {"negative_slope": slope, "dropout": dropout}
        if kind == "GATv2Conv":
            options["share_weights"] = not other_weights
        ours, theirs = twins(kind, device, (5, 5) if other_weights else 5, *shape[::-1], **options)
        x, edge_index = graph(device, targets=targets or 9)
        if targets:
            x = x, graph(device, sources=targets)[0].flip(1)
        asked = {"return_attention_weights": attention or None}
        assert_same(results(ours, x, edge_index, **asked), results(theirs, x, edge_index, **asked))

    check()


def test_hubs_at_both_ends(kind, device, kernels_only):
    x, edge_index = graph(device, 3000, 3000, 40_000)
    edge_index[0, :2000], edge_index[1, -2000:] = 7, 11
    ours, theirs = twins(kind, device)
    assert_same(results(ours, x, edge_index), results(theirs, x, edge_index))


@pytest.mark.parametrize("way", ["narrow", "sparse", "hooked"])
def test_each_way_to_project(way, kind, device, kernels_only, monkeypatch):
    monkeypatch.setattr(linear, "LARGE", 0)
    monkeypatch.setattr(linear, "SPARSE_BELOW", 0.9)
    convs = twins(kind, device, features=12 if way == "narrow" else 3, residual=True, dropout=0.3)
    x, edge_index = graph(device)
    if way == "sparse":
        x = x.detach().relu()
    for conv in convs if way == "hooked" else []:
        conv.res.register_forward_hook(lambda _, inputs, out: 2 * out)
    assert_same(*(results(c, x, edge_index, return_attention_weights=True) for c in convs))


def test_a_large_projection_in_float32(kind, device, monkeypatch):
    def everything(conv, x, edge_index):
        jacobian = torch.autograd.functional.jacobian(
            lambda x: conv(x, edge_index), x, vectorize=True
        )
        return *results(conv, x, edge_index), *_second_derivative(conv, x, edge_index), jacobian

    monkeypatch.setattr(linear, "LARGE", 0)
    x, edge_index = graph(device)
    convs = twins(kind, device, residual=True)
    found = [everything(conv.float(), x.float(), edge_index) for conv in convs]
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)


def test_lazy_sizes_and_copies(kind, device, kernels_only):
    ours, theirs = twins(kind, device, inputs=-1)
    x, edge_index = graph(device)
    expected = results(theirs, x, edge_index)
    assert_same(results(ours, x, edge_index), expected)
    assert_same(ours.state_dict(), theirs.state_dict())
    for other in (copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert_same(results(other, x, edge_index), expected)


def test_an_edit_that_torch_does_not_see_is_noticed(kind, device, kernels_only):
    ours, theirs = twins(kind, device)
    x, edge_index = graph(device)
    with torch.inference_mode():
        ours(x, edge_index)
    (edge_index.numpy() if device == "cpu" else edge_index.data)[0, :9] = 3
    assert_same(results(ours, x, edge_index), results(theirs, x, edge_index))

    edges = weakref.ref(cached_edges(edge_index, 9, 9, True))
    assert edges() is cached_edges(edge_index, 9, 9, True)
    del edge_index
    gc.collect()
    assert edges() is None


@pytest.mark.parametrize("index", [-1, 9])
def test_an_index_out_of_range_raises(index, kind, device):
    x, edge_index = graph(device)
    edge_index[0, 0] = index
    with pytest.raises(IndexError):
        twins(kind, device)[0](x, edge_index)


def test_its_output_may_be_changed_in_place(kind, device, kernels_only):
    x, edge_index = graph(device)
    convs = twins(kind, device, bias=False)
    assert_same(*(torch.autograd.grad(c(x, edge_index).relu_().sum(), x) for c in convs))


def _second_derivative(conv, x, edge_index):
    (first,) = torch.autograd.grad(conv(x, edge_index).sin().sum(), x, create_graph=True)
    return torch.autograd.grad(first.square().sum(), [x, *conv.parameters()])


def _hooked(conv, x, edge_index):
    conv.register_message_forward_hook(lambda _, inputs, message: 2 * message)
    return conv(x, edge_index)


def _hooked_sum(conv, x, edge_index):
    conv.aggr_module.register_forward_hook(lambda _, inputs, total: 2 * total)
    return conv(x, edge_index)


def _explained(conv, x, edge_index):
    set_masks(conv, x.new_zeros(edge_index.shape[1]), edge_index, apply_sigmoid=False)
    return conv(x, edge_index)


def _autocast(conv, x, edge_index):
    with torch.autocast(x.device.type):
        return conv.float()(x.float(), edge_index[:, :1])


BEYOND_THE_KERNELS = {
    "second derivative": ({}, _second_derivative),
    "batched gradients": (
        {},
        lambda c, x, e: torch.autograd.functional.jacobian(lambda x: c(x, e), x, vectorize=True),
    ),
    "torch.func": ({}, lambda c, x, e: torch.func.grad(lambda x: c(x, e).sin().sum())(x)),
    "a trace": ({}, lambda c, x, e: torch.jit.trace(c, (x, e))(2 * x, e.flip(0))),
    "a hook": ({}, _hooked),
    "a hook on the sum": ({}, _hooked_sum),
    "an explainer": ({}, _explained),
    "make_fx": ({"add_self_loops": False}, lambda c, x, e: make_fx(c)(x, e)(2 * x, e)),
    "autocast": ({}, _autocast),
    "bfloat16": ({}, lambda c, x, e: c.bfloat16()(x.bfloat16(), e[:, :1])),
    "no edges": ({}, lambda c, x, e: c(x, e[:, :0])),
    "edge features": ({"edge_dim": 5}, lambda c, x, e: c(x, e, x[e[0]])),
    "the other flow": ({"flow": "target_to_source"}, results),
    "another aggregation": ({"aggr": "max"}, results),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", BEYOND_THE_KERNELS)
def test_what_the_kernels_do_not_cover(case, kind, device):
    options, use = BEYOND_THE_KERNELS[case]
    assert_same(*(use(conv, *graph(device)) for conv in twins(kind, device, **options)))


def test_a_subclass_keeps_its_own_messages(kind, device):
    class Silent(getattr(nn, kind)):
        def message(self, x_j, alpha):
            return x_j * 0

    Silent.__name__ += kind  # PyG keeps its generated code by the class's name
    assert not Silent(5, 3, bias=False).double().to(device)(*graph(device)).any()


def test_it_compiles_whole(kind, device, kernels_only):
    torch.compiler.reset()
    ours, theirs = twins(kind, device)
    backend = "aot_eager" if device == "cpu" else "inductor"  # which needs no C++ compiler
    compiled = torch.compile(ours, fullgraph=True, backend=backend)
    for nodes in (9, 14):
        x, edge_index = graph(device, nodes, nodes, 3 * nodes)
        assert_same(results(compiled, x, edge_index), results(theirs, x, edge_index))


def test_the_operator_passes_opcheck(kind, device):
    edge_index = graph(device, 9, 6)[1]
    source, target, att_source, att_target = (
        torch.randn(*shape, 2, 3, dtype=torch.float64, device=device, requires_grad=True)
        for shape in ([9], [6], [], [])
    )
    keep = torch.rand(40, 2, dtype=torch.float64, device=device)
    att_target = att_target if kind == "GATConv" else None
    arguments = source, target, att_source, att_target, edge_index, True, 0.2, keep
    assert set(torch.library.opcheck(attend_op, arguments).values()) == {"SUCCESS"}
    assert torch.autograd.gradcheck(attend_op, arguments)
