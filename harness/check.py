"""python -m harness.check, and the same check from Python."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from harness import cli
from harness.adapters.implementation import Implementation
from harness.adapters.listing import layers_in
from harness.adapters.loading import load_layer
from harness.adapters.specs import check_spec, is_file
from harness.errors import HarnessError, InputError, describe
from harness.operators import GAT

if TYPE_CHECKING:
    from harness.agreement.findings import Findings
    from harness.agreement.result import Result


@contextmanager
def _one_thread() -> Iterator[None]:
    """Probes are tiny, and on a busy machine threads would spend most of the check waiting."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@_one_thread()
def check_layer(layer: Any, seed: int = 0, device: str = "cpu") -> "Result":
    """Judge a class, a module, a function, a spec or a file, in this process.

    Raises InputError if it cannot be loaded, built, called or understood.
    """
    from harness.agreement.classes.judge import judge
    from harness.agreement.ladder import climb
    from harness.agreement.result import Result

    def findings(each: Any) -> "Findings":
        impl = load_layer(check_spec(each)) if isinstance(each, str) else Implementation.of(each)
        if impl.module_class:
            return judge(impl.module_class, seed, device)
        return climb(impl, seed, device=device)

    if isinstance(layer, str | os.PathLike):
        return _result(os.fspath(layer), findings)
    return Result.of(getattr(layer, "__name__", type(layer).__name__), findings(layer))


def assert_correct(layer: Any, seed: int = 0) -> None:
    """For a test suite: raise AssertionError, with what was found, unless the layer is right."""
    __tracebackhide__ = True
    if not (result := check_layer(layer, seed)).passed:
        raise AssertionError(str(result))


def check(
    impl: Annotated[
        str,
        Argument(
            metavar="IMPL",
            help="A class or function, as FILE.py:NAME, NOTEBOOK.ipynb:NAME, package.module:NAME "
            'or "FILE.py:Class(7, 5, heads=3)"; a file, for all its layers; or a built-in name.',
        ),
    ],
    as_json: Annotated[bool, Option("--json", help="Print the findings as JSON.")] = False,
    seed: Annotated[int, Option(min=0, metavar="N", help="Which random probes to use.")] = 0,
    timeout: Annotated[
        float,
        Option(metavar="SECONDS", callback=cli.positive, help="Count a call this long as a hang."),
    ] = 30,
    device: cli.Device = "cpu",
) -> int:
    """Check a GAT layer against a float64 oracle, and name its mistakes."""
    try:
        result = _result(impl, lambda spec: _findings(check_spec(spec), seed, timeout, device))
    except (InputError, HarnessError):
        raise
    except Exception as error:  # or it would exit with 1, which says that the layer is wrong
        raise _unchecked(impl, describe(error)) from error
    print(json.dumps(json.loads(result.model_dump_json())) if as_json else result)
    return int(not result.passed)


def _result(text: str, findings: Callable[[str], "Findings"]) -> "Result":
    """Of one layer, or of every layer in a file."""
    from harness.agreement.result import Result

    if not is_file(text):
        return Result.of(text, findings(text))
    results, refusals = [], {}
    for spec in layers_in(text):
        try:
            results.append(Result.of(spec, findings(spec)))
        except InputError as error:
            refusals[spec] = str(error)
    return Result.of_file(text, results, refusals)


def _findings(spec: str, seed: int, timeout: float, device: str) -> "Findings":
    """In a worker, so that a hang or a crash is a finding."""
    from harness.study.pool import Pool
    from harness.study.processes import warm_up

    warm_up()

    from harness.agreement.findings import Findings
    from harness.study import jobs

    shared = jobs.Shared(device=device, timeout=timeout, load_seconds=max(timeout, 30))
    with Pool(1, shared) as pool, Pool(1) as spare:

        def attempt(job: Callable[..., Any], *arguments: Any) -> Any:
            outcome = pool.submit(job, *arguments).result()
            if outcome.external:
                raise _unchecked(spec, outcome.detail)
            if outcome.status == "refused":
                raise InputError(outcome.detail)
            return outcome

        if device != "cpu":
            attempt(jobs.check_device)
        loaded = attempt(jobs.inspect, spec)
        if not loaded.ok:
            raise InputError(loaded.refusal(spec))
        is_function = loaded.value.mapping is None
        if is_function:
            spare.submit(jobs.compile_for_agreement)  # fills the kernel cache before lockstep
        outcome = attempt(jobs.agree, spec, None, seed)
        findings = outcome.value or Findings(problem=outcome.detail)
        # If it gives values at all, and as a job of its own: here a right layer may crash.
        if (
            is_function
            and findings.model == GAT.name
            and any(rung.cases for rung in findings.rungs)
        ):
            habits = pool.submit(jobs.conventions, spec).result()
            findings.conventions = habits.value or {"Inputs outside the contract": habits.detail}
    return findings


def _unchecked(spec: str, cause: str) -> HarnessError:
    return HarnessError(f"could not check {spec}: {cause}. That says nothing about the layer.")


if __name__ == "__main__":
    cli.main(check)
