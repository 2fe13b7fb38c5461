"""What an argument's name suggests that it is for. Only behaviour confirms it."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from inspect import Parameter

from harness.adapters.calling.graphs import FORMS, Family, GraphForm


class Role(Enum):
    INPUTS = auto()
    OUTPUTS = auto()  # of one head, or of all
    HEAD_WIDTH = auto()
    WIDTH = auto()  # of something
    HEADS = auto()
    SLOPE = auto()
    DROPOUT = auto()
    ATTENTION_DROPOUT = auto()
    OTHER_DROPOUT = auto()
    KEEP_RATE = auto()
    CONCAT = auto()
    MERGE = auto()
    ACTIVATION = auto()
    BIAS = auto()
    SWITCH = auto()
    COUNT = auto()
    DEVICE = auto()
    OPTIONS = auto()
    NODES = auto()
    EDGE_WIDTH = auto()
    GRAPH = auto()
    FEATURES = auto()
    SOURCES = auto()
    TARGETS = auto()
    EDGE_VALUES = auto()
    BATCH = auto()
    TRAINING = auto()
    UNKNOWN = auto()


_SIZE = r"(dim|size|feat|fts|chan|width|hid|unit|len|emb)"
_NODES = r"^(n|(n|nb|num|number)_?(of_)?(nodes?|vert\w+)|nodes?_?(num|count|n)\w*|nodes)$"
_GRAPH = r"adj|mask|graph$|^([bhs]?g|a|mfg|blocks?|support|bias_?mat\w*|connectivity|topology)$"
_EDGES = r"^edges?(_?(ind\w+|idx|list|ids?))?$|^(indices|edge_pairs|ei)$|^n(eigh|br)\w*s$"

# The first that matches counts.
IN_CONSTRUCTOR = {
    Role.OPTIONS: r"(^|_)(args?|opts?|options|cfg|conf|configs?|h?params|hps?|settings)$",
    Role.DEVICE: r"^(device|dev)$",
    Role.SWITCH: r"^(use|is|has|add|with)_(?!bias|concat)|resid|skip|norm|^bn$|cuda|gpu|last|loop",
    Role.KEEP_RATE: r"keep_?(prob|rate)",
    Role.ATTENTION_DROPOUT: r"(att|coef|alpha).*(drop|dp)|(drop|dp).*(att|coef|alpha)",
    Role.OTHER_DROPOUT: r"(feat|in|ffd|ffn|proj|out|hid|node|edge|path|emb)\w*drop"
    r"|drop(out)?_?(feat|in|proj|hid|node|edge|path|emb)",
    Role.DROPOUT: r"drop|^dp(_|$)",
    Role.SLOPE: r"slope|alpha|leak",
    Role.CONCAT: r"concat|^cat$",
    Role.MERGE: r"merge|^agg|reduc|combin",
    Role.ACTIVATION: r"activ|^act(_|$)|nonlin",
    Role.BIAS: r"^(use_|has_|add_|with_)?bias$",
    Role.HEAD_WIDTH: rf"head_?{_SIZE}|(^d|dim|per|size)_?head$|^d_?[kvq]$|^(key|value)_?{_SIZE}",
    Role.HEADS: r"head|^(nh|n_?att\w*|num_att\w*)$",
    Role.NODES: _NODES,
    Role.EDGE_WIDTH: rf"edge\w*{_SIZE}|{_SIZE}\w*edge|^(e_?dim|d_?e(dge)?)$",
    Role.GRAPH: f"{_GRAPH}|{_EDGES}",
    Role.COUNT: r"layers?(_|$)|hops?$|depth|batch|step",
    Role.INPUTS: rf"(^|_)([ncdf]?in|inp|[nd]?inputs?|ninp)(_|\d|$|{_SIZE})|^(n_?feats?|i_?{_SIZE})",
    Role.OUTPUTS: rf"(^|_)[ncdf]?out(puts?)?(_|\d|$|{_SIZE})|class|prime"
    rf"|^o_?{_SIZE}|^(units|filters)$",
    Role.WIDTH: rf"{_SIZE}|model|^[dfc]$|shape",
}
IN_CALL = {
    Role.EDGE_VALUES: r"edge_?(attr|feat|weight|val|emb|type)|^(e|efeats?|ew|weights?|s?norm\w*)$",
    Role.SOURCES: r"^(edge_)?(src|sources?|senders?|cols?)(_?(idx|ids?|index|nodes))?$",
    Role.TARGETS: r"^(edge_)?(dst|tgt|trg|targets?|receivers?|rows?)(_?(idx|ids?|index|nodes))?$",
    Role.GRAPH: f"{_GRAPH}|{_EDGES}|^(attn?_|attention_)?bias$",
    Role.NODES: _NODES,
    Role.BATCH: r"^batch(_?(idx|index|ids?))?$",
    Role.TRAINING: r"train",
    Role.FEATURES: r"^([xhqkvz]|inp|inputs?|query|key|value|seq)(_|\d|$)|feat|emb|hidden|state",
}


def named(parameters: Iterable[Parameter]) -> list[Parameter]:
    """Without *args and **kwargs."""
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def role_of(parameter: Parameter, roles: dict[Role, str]) -> Role:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", parameter.name).lower().strip("_")
    return next((role for role, words in roles.items() if re.search(words, name)), Role.UNKNOWN)


def family_of(name: str) -> Family | None:
    """The kind of graph that an argument of this name usually is."""
    name = name.lower()
    if re.search(_EDGES, name):
        return Family.EDGES
    if "mask" in name or "bias" in name:
        return Family.MASK
    if "adj" in name or name == "a":
        return Family.ADJACENCY
    return Family.DGL if re.search(r"graph|^([bhs]?g|blocks?|mfg)$", name) else None


def forms_for(name: str) -> list[GraphForm]:
    """The likeliest first. A `mask` is an adjacency as often as not."""
    family = family_of(name)
    likely = {Family.MASK, Family.ADJACENCY} if family == Family.MASK else {family}
    return sorted(FORMS, key=lambda form: form.family not in likely)
