"""Finding out how a class is built and called. What is not confirmed is refused, never judged."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

from torch import nn
from torch.nn.parameter import is_lazy

from harness.adapters.behaviour import experimenting
from harness.adapters.building.construction import construct
from harness.adapters.building.constructors import Constructor
from harness.adapters.building.guesses import Guess, guesses
from harness.adapters.calling.conventions import Convention, conventions
from harness.adapters.calling.graphs import Family
from harness.adapters.calling.roles import family_of
from harness.adapters.modules import PROBE_SIZES, ModuleClass
from harness.adapters.probe_graph import PROBE
from harness.adapters.search.attempts import Attempt, Locality, try_call
from harness.adapters.search.confirmation import has_asked_width, unconfirmed
from harness.adapters.search.failures import Failures
from harness.adapters.search.traits import completed
from harness.errors import InputError

MOST_GUESSES = 200
MOST_CALLS = 12_000
MOST_WIDTHS = 6
INPUTS = PROBE_SIZES.inputs


def discover(layer: Any, given: str = "", names: Mapping[str, Any] | None = None) -> ModuleClass:
    """`layer` is a class, with any arguments `given` as text, or a module that is ready made."""
    name = getattr(getattr(layer, "func", layer), "__name__", type(layer).__name__)
    if isinstance(layer, type) and not issubclass(layer, nn.Module):
        raise InputError(f"{name} is a class, but not a torch.nn.Module")
    if getattr(layer, "forward", None) is nn.Module.forward:
        raise InputError(f"{name} has no forward method; name a class that is derived from it")
    if isinstance(layer, nn.Module):
        return search(Constructor(name, partial(copy.deepcopy, layer), "()"), [None])
    constructor = Constructor(name, layer, "()", {} if names is None else names)
    return search(constructor, guesses(layer, given))


def search(constructor: Constructor, candidates: Iterable[Guess | None]) -> ModuleClass:
    with experimenting():
        return completed(_Search(constructor).best(candidates))


@dataclass
class _Search:
    base: Constructor
    failures: Failures = field(default_factory=Failures)
    calls: int = 0
    only_plain: bool = True
    settled: Convention | None = None  # then only the constructor is left to find

    def best(self, candidates: Iterable[Guess | None]) -> Attempt:
        """The plain conventions are few, so each guess gets those before any gets the rest."""
        guessed = list(islice(candidates, MOST_GUESSES))
        attempt = self._best_among(guessed)
        if attempt is None or not (attempt.is_settled and has_asked_width(attempt)):
            self.only_plain = False
            attempt = self._best_among(guessed)
        if attempt is None:
            raise self.failures.refusal(self.base.name, guessed[0])
        return attempt

    def _best_among(self, guessed: list[Guess | None]) -> Attempt | None:
        attempts: list[Attempt] = []
        for guess in guessed:
            if attempt := self._with_guess(guess):
                attempts.append(attempt)
                is_graph_open = (
                    attempt.module_class.constructor.graph_forms and not attempt.is_settled
                )
                if has_asked_width(attempt) and not is_graph_open:
                    break
        return max(attempts, key=lambda it: (it.rank, has_asked_width(it)), default=None)

    def _with_guess(self, guess: Guess | None) -> Attempt | None:
        constructor = replace(self.base, arguments=str(guess or "()"))
        module = attempt = None
        with self.failures.trying(str(constructor)):
            module = construct(constructor, PROBE_SIZES, PROBE).eval()
        if module is None:
            return None
        for inputs in _input_widths(constructor, module):
            if attempt := self._with_inputs(constructor, inputs):
                break
        if attempt is None or guess is None:
            return attempt
        attempt.module_class.guess = guess
        if argument := unconfirmed(attempt, guess):
            self.failures.add(str(constructor), f"what {argument} is for cannot be told")
            return None
        return attempt

    def _with_inputs(self, constructor: Constructor, inputs: int) -> Attempt | None:
        module = construct(constructor, PROBE_SIZES, PROBE).eval()
        is_unsized = any(map(is_lazy, module.parameters())) or not list(module.parameters())
        attempts = []
        for convention in self._conventions(constructor, module):
            self.calls += 1
            with self.failures.trying(f"{constructor}, called as {convention}"):
                if is_unsized:  # a wrong call would fix its sizes wrongly
                    module = construct(constructor, PROBE_SIZES, PROBE).eval()
                attempt = try_call(constructor, module, convention, inputs)
                if attempt.is_settled:
                    self.settled = convention
                    return attempt
                attempts.append(attempt)
        credible = [attempt for attempt in attempts if _is_credible(attempt, attempts)]
        if attempts and not credible and not self.only_plain:
            self.failures.add(str(constructor), "it runs, but no form of graph acts as one")
        return max(credible, key=lambda attempt: attempt.rank, default=None)

    def _conventions(self, constructor: Constructor, module: nn.Module) -> list[Convention]:
        if self.settled:
            return [self.settled]
        found = conventions(module, bool(constructor.graph_forms))
        found = [each for each in found if each.is_plain or not self.only_plain]
        return found[: MOST_CALLS - self.calls]


def _input_widths(constructor: Constructor, module: nn.Module) -> list[int]:
    """The columns that x may need. If it was not told ours, its matrices' sides show its own."""
    if "inputs" in constructor.uses:
        return [INPUTS]
    shapes = [each.shape for each in module.parameters() if not is_lazy(each)]
    lengths = [length for shape in shapes if len(shape) > 1 for length in reversed(shape)]
    if not lengths:
        return [INPUTS]
    spelt = [each for each in constructor.literals if type(each) is int and each in lengths]
    likely = [*spelt, *(length for length in lengths if length > 1), INPUTS, 1]
    return list(dict.fromkeys(likely))[:MOST_WIDTHS]


def _is_credible(attempt: Attempt, attempts: list[Attempt]) -> bool:
    """Where behaviour does not vouch for a form of graph, its name must, or the lack of a rival."""
    convention = attempt.module_class.convention
    if attempt.is_confirmed or convention.form is None:
        return True
    if convention.x_axes not in ("NF", "1NF", "2NF") and attempt.locality == Locality.NO_MESSAGES:
        return False
    family = convention.form.family
    if family == Family.MASK:
        return False
    named = family_of(convention.graph_name)
    if family == (Family.ADJACENCY if named == Family.MASK else named):
        return True
    forms = [
        each.module_class.convention.form
        for each in attempts
        if each.locality > Locality.GRAPH_IGNORED
    ]
    rivals = {form.family for form in forms if form} - {Family.MASK, family}
    return not rivals
