"""From stored results to the files of a report."""

import re
import textwrap
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.reporting import benchmark_page, data_section, explain_page, faults_page, run_page
from harness.reporting import markdown as md
from harness.reporting import page as shared
from harness.reporting.page import Page
from harness.reporting.table import page as table_page
from harness.study.store import Results

PAGES = {
    "run": run_page,
    "table": table_page,
    "explain": explain_page,
    "faults": faults_page,
    "benchmark": benchmark_page,
}


def _paragraph(words: str, indent: str = "") -> str:
    """Escaped and wrapped, without letting a line start like a list."""
    # NUL stands in for each space where a break would do that.
    glued = re.sub(r" (?=[-+=]+ |\d+[.)] )", "\0", md.text(words))
    lines = textwrap.wrap(
        glued,
        100,
        initial_indent=indent,
        subsequent_indent=" " * len(indent) if indent == "- " else "",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines).replace("\0", " ")


_TEMPLATES = Environment(
    loader=PackageLoader("harness.reporting"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "text": md.text,
    "table": md.table,
    "fenced": md.fenced,
    "paragraph": _paragraph,
}


def render(template: str, page: Page, **context: Any) -> dict[str, bytes]:
    readme = _TEMPLATES.get_template(f"{template}.md.j2").render(page=page, **page.parts, **context)
    readme = re.sub(r"\n{3,}", "\n\n", readme).strip() + "\n"
    plots = {f"{name}.png": image for name, image in page.plots.items()}
    return {"README.md": readme.encode()} | plots | page.files


def build(results: Results) -> tuple[Page, dict[str, bytes]]:
    """The page, and the report's files by name."""
    study = results.study
    page = PAGES[study.kind].page(results)
    files = render(
        study.kind,
        page,
        study=study,
        failures=shared.failures(results),
        not_run=shared.not_run(results),
        data=data_section.table(study.data),
        environments=shared.environments(results),
    )
    return page, files | {"runs.csv": shared.runs_csv(results)}
