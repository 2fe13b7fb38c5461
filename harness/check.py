"""python -m harness.check, and `assert_correct` for a test suite."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from harness import cli
from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.adapters.specs import check_spec
from harness.errors import HarnessError, InputError, describe

if TYPE_CHECKING:
    from harness.agreement.findings import Findings


def assert_correct(layer: Callable[..., Any] | str, seed: int = 0) -> None:
    """Run the agreement ladder in this process, and raise AssertionError with what it found."""
    __tracebackhide__ = True
    from harness.agreement.ladder import climb
    from harness.agreement.wording import check_report

    impl = load_layer(check_spec(layer)) if isinstance(layer, str) else Implementation.of(layer)
    if not (findings := climb(impl, seed)).passed:
        raise AssertionError(check_report(getattr(layer, "__name__", str(layer)), findings))


def check(
    impl: Annotated[
        str,
        Argument(
            metavar="IMPL", help="FILE.py:FUNCTION, package.module:FUNCTION or a built-in name."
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
    """Check a GAT layer against a float64 oracle, and name its mistake."""
    spec = check_spec(impl)
    try:
        findings = _findings(spec, seed, timeout, device)
    except (InputError, HarnessError):
        raise
    except Exception as error:  # or it would exit with 1, which says that the layer is wrong
        raise _unchecked(spec, describe(error)) from error

    from harness.agreement.wording import check_report

    if as_json:
        print(
            json.dumps(
                {"impl": impl, "passed": findings.passed, **json.loads(findings.model_dump_json())}
            )
        )
    else:
        print(check_report(impl, findings))
    return int(not findings.passed)


def _findings(spec: str, seed: int, timeout: float, device: str) -> "Findings":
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

        spare.submit(jobs.compile_for_agreement)  # fills the kernel cache while the layer loads
        if device != "cpu":
            attempt(jobs.check_device)
        loaded = attempt(jobs.inspect, spec)
        if loaded.status != "ok":
            raise InputError(loaded.refusal(spec))
        outcome = attempt(jobs.agree, spec, None, seed)
        findings = outcome.value or Findings(problem=outcome.detail)
        # If it gives values at all, and as a job of its own: here a right layer may crash.
        if any(rung.cases for rung in findings.rungs):
            habits = pool.submit(jobs.conventions, spec).result()
            findings.conventions = habits.value or {"Inputs outside the contract": habits.detail}
    return findings


def _unchecked(spec: str, cause: str) -> HarnessError:
    return HarnessError(f"could not check {spec}: {cause}. That says nothing about the layer.")


if __name__ == "__main__":
    cli.main(check)
