"""From a study's spec to its report: claim its name, run it, and publish what is stored."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from harness.console import say
from harness.frontend import naming
from harness.study.paths import shown
from harness.study.processes import shared_imports, warm_up
from harness.study.runner import run_study
from harness.study.spec import StudySpec
from harness.study.store import Results, Store


class Launched(NamedTuple):
    report: Path
    passed: bool  # no check or run failed, and every layer that was named ran


def launch(spec: StudySpec) -> Launched:
    identity = spec.identity
    while True:
        store = Store(naming.claim(identity).name)
        taken = f", as {identity.name} is taken" if store.name != identity.name else ""
        say(f"Study {store.name}{taken}.")
        warm_up(shared_imports(spec.impls, spec.resources.device))
        import_module("harness.reporting.writer")  # while nothing can run but the workers' imports
        with store.locked(say):
            if naming.claim(identity).name != store.name:
                continue  # the command that held the lock has taken the name
            with store.revising():
                run_study(replace(spec, identity=replace(identity, name=store.name)), store)
            results = store.load()
            return Launched(publish(store, results), _passed(spec, results))


def publish(store: Store, results: Results) -> Path:
    from harness.reporting import page, writer

    folder = naming.folder_for(store, results.study)
    built, files = writer.build(results)
    report = folder.write(files)
    remarks = [results.study.notice] if results.study.notice else []
    remarks += [f"Failed: {line}" for line in page.failures(results)]
    remarks += [f"Not run: {line}" for line in page.not_run(results)]
    if store.damaged:
        remarks.append(f"Skipped, as it is damaged: {', '.join(sorted(store.damaged)[:5])}.")
    summarise(built.answers, remarks, report)
    return report


def summarise(answers: dict[str, str], remarks: list[str], report: Path) -> None:
    say()
    for question, answer in answers.items():
        say(question)
        say(answer, "  ")
    for remark in remarks:
        say(remark)
    say(f"Report: {report}")


def _passed(spec: StudySpec, results: Results) -> bool:
    from harness.reporting import page

    arms = results.study.arms
    ran = {arm.impl for arm in arms if not arm.not_run}
    if not ran or any(shown(impl) not in ran for impl in spec.required) or page.failures(results):
        return False
    if any(arm.method and arm.not_run for arm in arms):
        return False
    checks = [results.agreements.get(arm.agreement_key) for arm in arms]
    findings = [check.findings for check in checks if check]
    # A class that computes something new has no oracle, and has not failed for that.
    return all(found and (found.passed or found.unjudged) for found in findings)
