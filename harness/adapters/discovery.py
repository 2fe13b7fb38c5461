"""Finding out how a class is built and called. What is not confirmed is refused, never judged."""

import copy
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from itertools import islice
from typing import Any

from torch import nn
from torch.nn.parameter import is_lazy

from harness.adapters import traits
from harness.adapters.behaviour import experimenting, slopes
from harness.adapters.building import construct
from harness.adapters.constructors import Constructor
from harness.adapters.conventions import Convention, conventions
from harness.adapters.graphs import DGL_GRAPH, Family
from harness.adapters.guesses import Guess, guesses, open_arguments
from harness.adapters.modules import PROBE, PROBE_SIZES, ModuleClass
from harness.adapters.roles import Role, family_of
from harness.adapters.tracebacks import users_line
from harness.adapters.trials import Fit, Trial, attempt
from harness.errors import InputError, describe, is_external

MOST_GUESSES = 200
MOST_CALLS = 20_000
INPUTS, HEADS, FEATURES = PROBE_SIZES[:3]


def discover(layer: Any, given: str = "", names: Mapping[str, Any] | None = None) -> ModuleClass:
    """`layer` is a class, with any arguments `given` as text, or a module that is ready made."""
    name = getattr(getattr(layer, "func", layer), "__name__", type(layer).__name__)
    if isinstance(layer, type) and not issubclass(layer, nn.Module):
        raise InputError(f"{name} is a class, but not a torch.nn.Module")
    if isinstance(layer, nn.Module):
        return search(Constructor(name, partial(copy.deepcopy, layer), "()"), [None])
    constructor = Constructor(name, layer, "()", {} if names is None else names)
    return search(constructor, guesses(open_arguments(layer, given), given))


def search(constructor: Constructor, candidates: Iterable[Guess | None]) -> ModuleClass:
    with experimenting():
        return traits.completed(_Search(constructor).best(candidates))


@dataclass
class _Search:
    base: Constructor
    failures: list[tuple[str, str]] = field(default_factory=list)  # what was tried, and the error
    calls: int = 0

    def best(self, candidates: Iterable[Guess | None]) -> Trial:
        trials: list[Trial] = []
        distinct = {str(guess): guess for guess in islice(candidates, MOST_GUESSES)}
        for guess in distinct.values():
            if trial := self._with_guess(guess):
                trials.append(trial)
                is_graph_open = trial.found.constructor.graph_forms and not trial.is_settled
                if traits.has_asked_width(trial) and not is_graph_open:
                    break
        if not trials:
            raise self._refusal(next(iter(distinct.values())))
        return max(trials, key=lambda trial: (trial.rank, traits.has_asked_width(trial)))

    def _with_guess(self, guess: Guess | None) -> Trial | None:
        constructor = replace(self.base, arguments=str(guess or "()"))
        module = trial = None
        with self._trying(str(constructor)):
            module = construct(constructor, PROBE_SIZES, PROBE).eval()
        for inputs in _input_widths(constructor, module) if module is not None else []:
            if trial := self._with_inputs(constructor, inputs):
                break
        if trial is None or guess is None:
            return trial
        trial.found.guess = guess
        if unconfirmed := traits.unconfirmed(trial, guess):
            self.failures.append((str(constructor), f"{unconfirmed} is not what was guessed"))
            return None
        for argument in guess.values:  # in other models, alpha weighs a residual
            is_doubtful = argument.role == Role.SLOPE and argument.name == "alpha"
            if is_doubtful and not argument.is_required and not slopes(trial.run()):
                values = {each: value for each, value in guess.values.items() if each != argument}
                return self._with_guess(replace(guess, values=values))
        return trial

    def _with_inputs(self, constructor: Constructor, inputs: int) -> Trial | None:
        module = construct(constructor, PROBE_SIZES, PROBE).eval()
        is_unsized = any(map(is_lazy, module.parameters())) or not list(module.parameters())
        trials = []
        for convention in conventions(module, bool(constructor.graph_forms)):
            if self.calls >= MOST_CALLS or not _is_worth_trying(convention):
                continue
            self.calls += 1
            with self._trying(f"{constructor}, called as {convention}"):
                if is_unsized:  # a wrong call would fix its sizes wrongly
                    module = construct(constructor, PROBE_SIZES, PROBE).eval()
                trial = attempt(constructor, module, convention, inputs)
                if trial.is_settled:
                    return trial
                trials.append(trial)
        credible = [trial for trial in trials if _is_credible(trial, trials)]
        if trials and not credible:
            self.failures.insert(0, (str(constructor), "no form of graph has the effect of one"))
        return max(credible, key=lambda trial: trial.rank, default=None)

    @contextmanager
    def _trying(self, what: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            if isinstance(error, InputError) or is_external(error):
                raise
            self.failures.append((what, describe(error) + users_line(error)))

    def _refusal(self, first: Guess | None) -> InputError:
        by_error: dict[str, str] = {}
        for what, error in self.failures:
            by_error.setdefault(error, what)
        tried = "".join(f"\n  {what}\n    {error}" for error, what in islice(by_error.items(), 3))
        name = self.base.name
        example = name + str(first) if first else f"{name}(inputs, features, heads=heads)"
        return InputError(
            f"{name} could not be built and called. The first of {len(self.failures)} tries:"
            f'{tried}\nGive its arguments yourself, as in "FILE.py:{example}". They may use '
            f"{', '.join(PROBE_SIZES._fields)}, nodes, edge_index, adjacency and dgl_graph. If "
            "it is the call that fails, give a subclass with forward(x, edge_index)"
        )


def _input_widths(constructor: Constructor, module: nn.Module) -> list[int]:
    if "inputs" in constructor.uses:
        return [INPUTS]
    shapes = [each.shape for each in module.parameters() if not is_lazy(each)]
    lengths = [length for shape in shapes if len(shape) > 1 for length in reversed(shape)]
    if not lengths:
        return [INPUTS]
    spelt = [number for number in constructor.numbers if number in lengths]
    return list(dict.fromkeys([*spelt, *(length for length in lengths if length > 1), INPUTS, 1]))[
        :6
    ]


def _is_worth_trying(convention: Convention) -> bool:
    """DGL takes seconds to import, so it waits for a sign that it is wanted."""
    if convention.form is not DGL_GRAPH or "dgl" in sys.modules:
        return True
    names = [name for name, _ in convention.arguments]
    return Family.DGL in map(family_of, names) and find_spec("dgl") is not None


def _is_credible(trial: Trial, trials: list[Trial]) -> bool:
    """Where behaviour does not vouch for a form of graph, its name must, or the lack of a rival."""
    convention = trial.found.convention
    if trial.rank[1] or convention.form is None:
        return True
    if convention.x_axes not in ("NF", "1NF", "2NF") and trial.fit == Fit.ALONE:
        return False
    family = convention.form.family
    if family == Family.MASK:
        return False
    named = family_of(convention.graph_name)
    if family == (Family.ADJACENCY if named == Family.MASK else named):
        return True
    forms = [each.found.convention.form for each in trials if each.fit > Fit.IGNORED]
    rivals = {form.family for form in forms if form} - {Family.MASK, family}
    return not rivals
