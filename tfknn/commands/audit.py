"""Lists duplicates, and the rows whose neighbours disagree with their labels."""

import dataclasses
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfknn._internal import text
from tfknn.commands import console, outputs
from tfknn.commands.arguments import Arguments
from tfknn.commands.building import build
from tfknn.commands.job import Job
from tfknn.errors import InputError
from tfknn.evaluation import Audit, Duplicates, Suspect, audit
from tfknn.model import Classifier, Model

_MOST_GROUPS_SHOWN = 10
_MOST_SUSPECTS_SHOWN = 20
_NEIGHBORS_SHOWN = 3
_CSV_COLUMNS = (
    *("finding", "number", "part", "id", "label"),
    *("conflicting", "distance", "suggested", "disagreement"),
)
_KINDS = {"exact": True, "near": False}


def run(arguments: Arguments) -> None:
    """The `audit` command."""
    if os.environ.get("TF_CONFIG"):
        raise InputError("audit needs the whole training set in one process; unset TF_CONFIG")
    # An audit has a k of its own, however few the examples.
    job = build(arguments, True, dataclasses.replace(arguments.model_config(), k=1))
    test = job.test
    with job.searching(len(job.numbers) + len(test or ())) as progress:
        found = audit(
            job.model,
            *job.test_inputs(),
            ids=None if test is None else test.numbers if test.ids is None else test.ids,
            k=arguments.k if arguments.given("k") else None,
            near_distance=arguments.near_distance,
            max_suspects=arguments.max_suspects,
            progress=progress,
        )
    if arguments.json:
        console.print_json(_as_json(job, found))
    else:
        _print(job, found)
    if arguments.output:
        outputs.write_csv(arguments.output, _columns(found))
    if arguments.report:
        from tfknn.commands import reporting

        outputs.write(arguments.report, reporting.audit_page(job, found, _facts(job, found)))


def _facts(job: Job, found: Audit) -> list[tuple[str, str]]:
    model = found.model
    steps = ", ".join(model.config.steps)
    near, typical = map(console.quantities, (found.near_distance, found.typical_distance))
    return [
        *(fact for fact in job.facts() if fact[0] != "model"),
        ("distance", model.metric + f", after {steps}" * bool(steps)),
        ("threshold", f"near is within {near}; the median distance to the nearest is {typical}"),
    ]


def _as_json(job: Job, found: Audit) -> dict[str, Any]:
    def entries(findings: Iterable[Duplicates | Suspect]) -> list[dict[str, Any]]:
        by_number = ("row", "rows", "test_rows", "neighbor_rows")
        return [
            {n: v for n, v in each._asdict().items() if n not in by_number} for each in findings
        ]

    lists = ("duplicates", "suspects", "test_suspects")
    unused = ("weights", "ties", "temperature", "max_distance")
    return {
        **{name: entries(getattr(found, name) or ()) for name in lists},
        "counts": {kind: found.counts(exact) for kind, exact in _KINDS.items()},
        **{name: value for name, value in job.summary().items() if name not in unused},
        **{name: getattr(found, name) for name in ("k", "near_distance", "typical_distance")},
        "metric": found.model.metric,
    }


def _print(job: Job, found: Audit) -> None:
    console.print_facts(_facts(job, found))
    for kind, exact in _KINDS.items():
        counts = found.counts(exact)
        if not counts["groups"]:
            print(f"\nNo {kind} duplicates.")
            continue
        tested = f", test rows {counts['test_rows']:,}" if job.test else ""
        print(
            f"\n{kind.capitalize()} duplicates: groups {counts['groups']:,} (conflicting "
            f"{counts['conflicting']:,}), training rows {counts['train_rows']:,}{tested}"
        )
        _print_groups(job, [group for group in found.duplicates if group.exact == exact])
    _print_suspects(found, found.suspects, "training")
    if found.test_suspects is not None:
        _print_suspects(found, found.test_suspects, "test")
    print()
    console.print_facts([("time", job.phases)])


def _print_groups(job: Job, groups: list[Duplicates]) -> None:
    def cells(group: Duplicates) -> dict[str, str]:
        labels = dict.fromkeys(_name(job.model, each) for each in group.labels + group.test_labels)
        return {
            **({} if group.exact else {"distance": console.quantities(group.distance)}),
            "training ids": _listed(group.ids),
            **({"test ids": _listed(group.test_ids)} if job.test else {}),
            "labels": text.listed([*labels]) + " (conflict)" * group.conflicting,
        }

    _print_first(list(map(cells, groups[:_MOST_GROUPS_SHOWN])), len(groups))


def _print_suspects(found: Audit, suspects: list[Suspect], part: str) -> None:
    def cells(suspect: Suspect) -> dict[str, str]:
        classify = isinstance(found.model, Classifier)
        return {
            "id": suspect.id,
            "label": _name(found.model, suspect.label),
            "suggested": _name(found.model, suspect.suggested),
            "disagreement": format(suspect.disagreement, ".0%" if classify else ".2f"),
            "nearest": _listed(suspect.neighbor_ids[:_NEIGHBORS_SHOWN]),
        }

    if not suspects:
        print(f"\nEvery {part} label agrees with its neighbours.")
        return
    print(f"\nSuspect {part} labels, by the disagreement of the nearest {found.k:,}:")
    _print_first(list(map(cells, suspects[:_MOST_SUSPECTS_SHOWN])), len(suspects))


def _print_first(rows: list[dict[str, str]], total: int) -> None:
    left = [n for n, name in enumerate(rows[0]) if name not in ("distance", "disagreement")]
    console.print_table([*rows[0]], ([*row.values()] for row in rows), left)
    if total > len(rows):
        print(f"--output, --json and --report list {total - len(rows):,} more.")


def _name(model: Model, label: Any) -> str:
    return model.class_name(label) if isinstance(model, Classifier) else console.quantities(label)


def _listed(ids: list[Any]) -> str:
    return text.listed([*map(str, ids)])


def _columns(found: Audit) -> outputs.Columns:
    """A line for each row of each group, and for each suspect."""
    lines: list[dict[str, Any]] = []
    blank = np.full(found.model.labels.shape[1:], None).tolist()  # None for each target.
    for number, group in enumerate(found.duplicates, 1):
        common: dict[str, Any] = {"finding": "exact" if group.exact else "near", "number": number}
        common |= {"conflicting": group.conflicting, "distance": group.distance}
        parts = {"train": (group.ids, group.labels), "test": (group.test_ids, group.test_labels)}
        for part, (ids, labels) in parts.items():
            pairs = zip(ids, labels or [blank] * len(ids), strict=True)
            lines += [common | {"part": part, "id": id_, "label": label} for id_, label in pairs]
    for part, suspects in {"train": found.suspects, "test": found.test_suspects}.items():
        for number, suspect in enumerate(suspects or (), 1):
            lines.append(
                {"finding": "suspect", "number": number, "part": part, **suspect._asdict()}
            )
    columns: outputs.Columns = []
    for name in _CSV_COLUMNS:
        if name in ("label", "suggested") and lines:
            cells = np.array([line.get(name, blank) for line in lines], object)
            columns += outputs.spread(name, cells, found.model.metadata.target)
        else:
            columns.append((name, [line.get(name) for line in lines]))
    return columns
