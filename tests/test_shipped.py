"""The reference studies: their reports, their seeds, and the figures quoted from them."""

import re

import pytest
from conftest import ROOT

from harness.adapters.loading import load_layer
from harness.reporting import writer
from harness.reporting.samples import samples
from harness.study.records import unpack
from harness.study.store import Store
from harness.training.evaluate import evaluate
from harness.training.fit import fit

STUDIES = sorted(path.name for path in ROOT.glob("results/reference-*"))
FIGURE = re.compile(r"\d[\d,]*\.\d+|\d+×")


def text(path):
    return (ROOT / path).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", STUDIES)
def test_a_report_is_rebuilt_from_its_results(name):
    store = Store(name, ROOT)
    _, files = writer.build(store.load())
    assert not store.damaged
    assert files.keys() == {path.name for path in (ROOT / "reports" / name).iterdir()}
    for file in ("README.md", "runs.csv"):
        assert files[file].decode() == text(f"reports/{name}/{file}")


@pytest.mark.parametrize(
    ("label", "seed"),
    [("fused", 0), ("fused", 57), ("official on fused", 1), ("blog on fused", 2), ("pyg", 3)],
)
def test_a_stored_seed_is_replayed(label, seed, cora):
    """Another CPU rounds differently, which may part two runs late, but not early."""
    shipped = samples(Store("reference-cora", ROOT).load())
    sample = next(sample for sample in shipped if sample.label == label)
    stored = sample.scores[seed]
    again = fit(load_layer(sample.arm.impl), cora, sample.arm.recipe.settings, seed)
    early = again.history.loss[:: stored.curve_stride][:3]
    assert early == pytest.approx(stored.val_loss[:3], abs=1e-4)
    found = evaluate(again.trainer, cora, seed)
    assert (found.predictions == unpack(stored.predictions)).mean() > 0.97
    assert found.accuracy == pytest.approx(stored.test_accuracy, abs=1)


def test_the_readme_quotes_the_reports():
    rows = re.findall(r"^\| `(\w+)` \|(.*)\|$", text("README.md"), re.MULTILINE)
    report = text("reports/reference-cora/README.md")
    assert len(rows) == 5
    for impl, cells in rows:
        measured = "".join(line for line in report.splitlines() if line.startswith(f"| {impl} "))
        for cell in cells.split("|"):
            assert re.search(rf"\| {re.escape(cell.strip())}[ ,]", measured), cell
    like_for_like = re.findall(r"\d\.\d+×", text("README.md").partition("*Like for like*")[2])
    assert like_for_like == re.findall(r"(\S+×)\s+for\s+(?:a|the)\s", report)


def test_the_readme_quotes_the_ppi_report():
    table = text("README.md").partition("[On PPI]")[2].partition("###")[0]
    quoted = re.findall(r"[\d.]+ ± [\d.]+", table)
    assert len(quoted) == 6
    assert all(figure in text("reports/reference-ppi/README.md") for figure in quoted)


@pytest.mark.parametrize("name", STUDIES)
def test_the_index_quotes_each_report(name):
    (line,) = (line for line in text("reports/README.md").splitlines() if f"({name}/" in line)
    quoted = set(FIGURE.findall(line))
    assert quoted
    assert quoted <= set(FIGURE.findall(text(f"reports/{name}/README.md")))


def test_what_is_shipped_stays_small():
    files = [*ROOT.glob("results/reference-*/*"), *ROOT.glob("reports/reference-*/*")]
    assert sum(path.stat().st_size for path in files) < 15e6
