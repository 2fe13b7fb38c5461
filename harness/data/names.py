"""The data sets that are known by name, or by content."""

PLANETOID = ("cora", "citeseer", "pubmed")
BUILT_IN = (*PLANETOID, "ppi", "lookup")
# A recipe's keys that hold for one kind of data only. A user's several graphs get the last two.
RECIPE_TABLES = (*BUILT_IN, "own", "graphs")

# Published graphs that users bring themselves, with their splits. A file's name proves nothing.
BY_FINGERPRINT = {"36113e8f4530474b": "minesweeper"}
WITH_FIGURES = (*BUILT_IN, *BY_FINGERPRINT.values())  # what a recipe's [published] may list


def built_in_name(source: object) -> str | None:
    """None for a path or a graph in memory."""
    if isinstance(source, str) and source.lower() in BUILT_IN:
        return source.lower()
    return None


def recipe_table(source: object) -> str:
    """Which table of a recipe file applies to this data."""
    return built_in_name(source) or "own"
