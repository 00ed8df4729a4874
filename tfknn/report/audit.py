"""The page of an audit: duplicates side by side, and suspects beside their neighbours."""

from typing import Any, NamedTuple

from tfknn.evaluation import Audit, Duplicates, Suspect
from tfknn.model import Classifier
from tfknn.report.examples import Example, Rows, Viewer
from tfknn.report.templates import Run, fill

_GROUPS_SHOWN = 12
_SUSPECTS_SHOWN = 24
_ROWS_IN_A_CARD = 6


class Card(NamedTuple):
    """A group of duplicates or a suspect, and the examples that show it."""

    finding: Any
    examples: list[Example]


def render_audit(run: Run, audit: Audit, training: Rows, test: Rows | None) -> str:
    """A self-contained page of an audit's findings.

    Args:
        run: where they came from.
        audit: the findings.
        training, test: the examples that were audited.

    Returns:
        The HTML.
    """
    viewer, model = Viewer(audit.model), audit.model

    def show(rows: Rows | None, positions: list[int], labels: Any) -> list[Example]:
        given = labels if len(labels) else model.labels[:1].repeat(len(positions), 0)
        shown = viewer.show(rows, positions, given) if rows else []
        if not len(labels):  # A test set may have none.
            shown = [each._replace(labels=[""] * len(each.labels)) for each in shown]
        return [each._replace(name=f"test {each.name}") if rows is test else each for each in shown]

    def of_group(group: Duplicates) -> Card:
        tested = show(test, *_varied(group.test_rows, group.test_labels, _ROWS_IN_A_CARD // 2))
        room = _ROWS_IN_A_CARD - len(tested)
        return Card(group, tested + show(training, *_varied(group.rows, group.labels, room)))

    def of_suspect(suspect: Suspect, rows: Rows) -> Card:
        nearest = suspect.neighbor_rows[: _ROWS_IN_A_CARD - 1]
        own = show(rows, [suspect.row], [suspect.label])
        return Card(suspect, own + show(training, nearest, model.labels[nearest]))

    duplicates = {}
    for kind, exact in (("exact", True), ("near", False)):
        groups = [group for group in audit.duplicates if group.exact == exact]
        cards = list(map(of_group, groups[:_GROUPS_SHOWN]))
        duplicates[kind] = (audit.counts(exact), cards, groups[_GROUPS_SHOWN:])
    suspects = {
        part: (
            [of_suspect(each, rows) for each in found[:_SUSPECTS_SHOWN]],
            found[_SUSPECTS_SHOWN:],
        )
        for part, found, rows in (
            ("training", audit.suspects, training),
            ("test", audit.test_suspects, test),
        )
        if rows and found is not None
    }
    return fill(
        "audit.html",
        run,
        audit=audit,
        viewer=viewer,
        duplicates=duplicates,
        suspects=suspects,
        classify=isinstance(model, Classifier),
        leaked=len({row for group in audit.duplicates for row in group.test_rows})
        if test
        else None,
        numbered=training.id_name is None,
    )


def _varied(rows: list[int], labels: list[Any], most: int) -> tuple[list[int], Any]:
    """A few rows and their labels: the first ones, and one whose label differs if any does."""
    other = next((n for n, label in enumerate(labels) if label != labels[0]), 0)
    places = range(min(most, len(rows))) if other < most else [*range(most - 1), other]
    return [rows[n] for n in places], [labels[n] for n in places if labels]
