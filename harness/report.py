"""python -m harness.report"""

from typing import Annotated

from typer import Argument

from harness import cli


def report(name: Annotated[str, Argument(metavar="NAME", help="A study in results/.")]) -> None:
    """Rebuild a study's report from its stored results."""
    from harness.frontend.launch import publish
    from harness.study.store import Store

    store = Store.named(name)
    publish(store, store.load())


if __name__ == "__main__":
    cli.main(report)
