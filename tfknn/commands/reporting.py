"""Gathers what an HTML report needs. Imported late, as few runs need its template engine."""

from typing import Any

import numpy as np

from tfknn import data, report
from tfknn._internal import text
from tfknn._internal.batches import iterate
from tfknn.commands.job import Job
from tfknn.evaluation import Audit, Sweep, Trial


def trial_page(job: Job, trial: Trial, k: int, sweep: Sweep | None) -> str:
    """The report of a trial at one k."""
    run = report.Run(job.name, job.facts(k), job.arguments.repeating_command())
    training = training_rows(job)
    scored = training.select(trial.rows) if job.test is None else part_rows(job.test)
    return report.render(run, trial, k, scored, training, sweep)


def audit_page(job: Job, audit: Audit, facts: list[tuple[str, str]]) -> str:
    """The report of an audit."""
    run = report.Run(job.name, facts, job.arguments.repeating_command())
    test = None if job.test is None else part_rows(job.test)
    return report.render_audit(run, audit, training_rows(job), test)


def training_rows(job: Job) -> report.Rows:
    """The model's examples. A table's are read as in the file, with their missing values."""
    model = job.model
    read = model.examples.read if job.table is None else job.table.take
    if model.metadata.id_column is None and np.array_equal(model.ids, job.numbers):
        return report.Rows(model.ids, None, read)
    unnamed = "id" if job.arguments.uses_export else _kind_of(model.ids)
    return report.Rows(model.ids, model.metadata.id_column or unnamed, read)


def part_rows(part: data.Part) -> report.Rows:
    """The examples of a part, which are read again from its file."""

    def read(positions: np.ndarray) -> Any:
        if part.table is not None:
            return part.table.take(positions)
        wanted, places = np.unique(part.numbers[positions], return_inverse=True)
        return np.concatenate(list(iterate(part.stream(wanted))))[places]

    if part.ids is None:
        return report.Rows(part.numbers, None, read)
    return report.Rows(part.ids, part.id_column or _kind_of(part.ids), read)


def _kind_of(ids: np.ndarray) -> str:
    """What the readers give as ids where a file has no column of them."""
    return "file" if text.is_text(ids) else "line"
