"""The agreement ladder: each rung holds a layer against the oracle, from sums to training."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product

import numpy as np
import torch

from harness.adapters.implementation import Implementation
from harness.agreement import dropout, lockstep, probes
from harness.agreement.blame import LayerError, harness_work
from harness.agreement.candidate import Candidate
from harness.agreement.diagnosis import diagnose
from harness.agreement.findings import Findings, Rung
from harness.agreement.frame import BARE, Frame
from harness.agreement.models import model_of
from harness.agreement.probes import Probe
from harness.agreement.suites import (
    SMALL_ENOUGH_FOR_N_SQUARED,
    lockstep_data,
    recipe_probes,
    short_recipe,
    suite_for,
    toy_dataset,
)
from harness.data.dataset import Dataset
from harness.errors import HarnessError
from harness.operators import GAT, OPERATORS, Operator
from harness.training.settings import Settings

RATES = (0.6, 0.25)


@harness_work()
def climb(
    impl: Implementation,
    seed: int = 0,
    dataset: Dataset | None = None,
    settings: Settings | None = None,
    device: str = "cpu",
) -> Findings:
    """With a data set and recipe, check what they use; without, all that the layer declares.

    Trouble that is not the layer's doing raises HarnessError, and so gives no findings.
    """
    frame = BARE
    if settings is None:
        with seeded(seed, device):
            own, frame = model_of(impl, device)
        declared = sorted(impl.supports & OPERATORS.keys() - {GAT.attention, own.attention})
        operators = [own, *(OPERATORS[attention] for attention in declared)]
        settings = short_recipe(own)
    else:
        operators = [settings.operator]
    rng = np.random.default_rng(seed)
    graph = lockstep_data(dataset, settings) if dataset else toy_dataset(rng)
    suite = [probe for each in operators for probe in suite_for(rng, impl, each, device, frame)]
    if dataset:
        suite += recipe_probes(rng, dataset, settings)

    with seeded(seed, device):
        ladder = Ladder(impl, operators, rng, device, frame)
        ladder.hand_checked()
        ladder.rung("outputs", "output", suite)
        on_edges = [probe for probe in suite if probe.operator.has_attention]
        ladder.attention(on_edges)
        ladder.rung("gradients", "gradients", [probe for probe in suite if probe.smooth])
        ladder.dropout(on_edges)
        ladder.lockstep(graph, settings, whole=dataset is None or graph is dataset)
        return ladder.conclude()


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """For layers that draw their own numbers."""
    with torch.random.fork_rng(devices=[] if device == "cpu" else [device]):
        torch.manual_seed(seed)
        yield


class Ladder:
    def __init__(
        self,
        impl: Implementation,
        operators: list[Operator],
        rng: np.random.Generator,
        device: str,
        frame: Frame,
    ) -> None:
        self.impl, self.operators, self.rng, self.frame = impl, operators, rng, frame
        self.findings = Findings(model=operators[0].name)
        in_float32 = Candidate(impl.layer, device=device, frame=frame)
        self.candidates = [in_float32, *self._float64_candidate(in_float32)]
        self.first_refusal: tuple[str, Candidate, Probe] | None = None
        self.first_failure: tuple[str, Candidate, Probe] | None = None
        self.draws_own_mask = False

    def _float64_candidate(self, in_float32: Candidate) -> list[Candidate]:
        """A layer may work in float32 only, unless it declares otherwise."""
        candidate = replace(in_float32, dtype=torch.float64, exact=True)
        if "float64" in self.impl.supports:
            return [candidate]
        probe = probes.for_operator(self.rng, next(probes.small(self.rng)), self.operators[0])
        probe = self.frame.fit(probe)
        try:
            in_float32.run(probe)
        except LayerError:
            return [candidate]  # it is broken in float32 too, which the rungs will say
        try:
            error = candidate.gap(probe).error
        except LayerError:
            self.findings.notes.append("It does not run in float64, so it is checked in float32.")
            return []
        if 1e-13 < error < 1e-4:
            self.findings.notes.append("It has float32 accuracy in float64, and is held to that.")
            return [replace(candidate, exact=False)]
        return [candidate]

    def rung(self, name: str, wants: str, suite: Iterable[Probe]) -> Rung:
        """Stops at a wrong value, but goes on past an exception: a value says more."""
        rung = self.add(name)
        for probe in suite:
            for candidate in self._candidates_for(probe, wants):
                where = f"on {probe.name}, in {candidate.dtype_name}"
                try:
                    gap = candidate.gap(probe)
                except LayerError as error:
                    rung.status, rung.detail = "failed", rung.detail or f"{where}, {error}"
                    rung.cause = rung.cause or str(error)
                    self.first_refusal = self.first_refusal or (name, candidate, probe)
                    continue
                rung.cases += 1
                if not gap.ok:
                    size = f"off by {gap.error:.1e} (tolerance {gap.tolerance:.1e})"
                    wrong = f"the {gap.quantity} is {size if gap.error < np.inf else 'not finite'}"
                    rung.status, rung.detail, rung.cause = "failed", f"{where}, {wrong}", ""
                    self.first_failure = self.first_failure or (name, candidate, probe)
                    return rung
                rung.errors[candidate.dtype_name] = max(
                    gap.error, rung.errors.get(candidate.dtype_name, 0)
                )
        return rung

    def _candidates_for(self, probe: Probe, wants: str) -> Iterator[Candidate]:
        forms = [self.impl.layer]
        if (
            self.impl.stock().layer is not self.impl.layer
            and len(probe.x) <= SMALL_ENOUGH_FOR_N_SQUARED
        ):
            forms.append(self.impl.stock().layer)
        return (
            replace(candidate, layer=form, wants=wants)
            for form in forms
            for candidate in self.candidates
        )

    def add(self, name: str, not_run: str = "") -> Rung:
        rung = Rung(name=name, status="not run" if not_run else "passed", detail=not_run)
        self.findings.rungs.append(rung)
        return rung

    def failed(self, *names: str) -> bool:
        return any(rung.name in names for rung in self.findings.failures)

    def hand_checked(self) -> None:
        if GAT in self.operators:
            self.rung("probes", "output", map(self.frame.fit, probes.hand_checked()))
        else:
            self.add("probes", "they are worked out for the paper's attention only")

    def attention(self, suite: list[Probe]) -> None:
        if "return_attention" not in self.impl.supports:
            self.add("attention", "the layer does not declare return_attention")
        elif not suite:
            self.add("attention", f"{self.operators[0].name} has no attention weights per edge")
        else:
            self.rung("attention", "attention", suite)

    def dropout(self, suite: list[Probe]) -> None:
        """Exact where the layer uses `keep`; by its distribution where it draws its own mask."""
        if not suite:
            self.add("dropout", f"{self.operators[0].name} has no attention dropout")
            return
        probe = dropout.revealing(self.rng, RATES[0], operator=self.operators[0])
        probe = self.frame.fit(probe)
        with suppress(LayerError):  # the exact check will say so
            first, second = (self.candidates[0].run(probe)["output"] for _ in range(2))
            self.draws_own_mask = not torch.allclose(first, second, atol=1e-4, equal_nan=True)
        # What is wrong without a mask is wrong with one, and says nothing about the mask.
        wants = "output" if self.failed("gradients") else "gradients"
        if self.failed("probes", "outputs"):
            self.add("dropout", "it needs outputs that are right without dropout")
        elif self.draws_own_mask:
            self._own_mask(replace(self.candidates[0], wants=wants))
        else:
            self.rung("dropout", wants, self.with_masks(suite))

    def with_masks(self, suite: list[Probe]) -> list[Probe]:
        masked = []
        for number, probe in enumerate(p for p in suite if len(p.x) <= 1100):
            rate = (*RATES, 0.9)[number % 3]
            edges, heads = probe.edge_index.shape[1], probe.params.weight.shape[1]
            keep = probes.keep(self.rng, rate, edges, heads)
            if probe.smooth and keep.any():
                masked.append(probe.changed(dropout=rate, keep=keep))
        return masked

    def _own_mask(self, candidate: Candidate) -> None:
        rung = self.add("dropout")
        rung.detail = "draws its own mask, which is checked by its distribution"
        for operator, rate in product([op for op in self.operators if op.has_attention], RATES):
            try:
                flaw = next(dropout.own_mask_flaws(candidate, self.rng, rate, operator), None)
            except LayerError as error:
                flaw = str(error)
            rung.cases += 1
            if flaw:
                rung.status, rung.detail = "failed", f"at dropout {rate}, {flaw}"
                return

    def lockstep(self, dataset: Dataset, settings: Settings, whole: bool) -> None:
        if not self.candidates[-1].exact:
            self.add("lockstep", "it needs float64 accuracy")
            return
        if self.draws_own_mask:
            settings = settings.model_copy(update={"attention_dropout": 0.0})
        rung = self.add("lockstep")
        try:
            epochs, difference = lockstep.lockstep(
                self.impl, dataset, settings, self.candidates[0].device, self.frame
            )
        except LayerError as error:
            rung.status, rung.detail, rung.cause = "failed", str(error), str(error)
            return
        except HarnessError:
            if not self.findings.failures:
                raise
            rung.status, rung.detail = "not run", "training could not go on"  # the verdict stands
            return
        if not epochs:
            rung.status = "not run"
            rung.detail = "under this recipe, rounding alone keeps the oracle from repeating itself"
            return
        rung.cases, rung.detail = 1, lockstep.extent(epochs, dataset, settings, whole)
        rung.detail += ", without attention dropout" if self.draws_own_mask else ""
        if epochs < lockstep.planned_epochs(self.impl, dataset, settings):
            rung.detail += ", after which rounding alone keeps the oracle from repeating itself"
        if difference <= lockstep.TOLERANCE:
            rung.errors["float64"] = difference
        else:
            rung.status = "failed"
            rung.detail = f"the validation loss is off by {difference:.1e} in {rung.detail}"

    def conclude(self) -> Findings:
        if failure := self.first_failure or self.first_refusal:
            diagnose(self.findings, *failure)
        return self.findings
