"""The files that `evaluate` and `sweep` write."""

import numpy as np

from tfknn.commands import outputs
from tfknn.commands.job import Job
from tfknn.evaluation import Sweep, Trial


def numbers(job: Job, trial: Trial) -> np.ndarray:
    """Each scored example's place in its file, counted from 0."""
    return job.numbers[trial.rows] if job.test is None else job.test.numbers


def ids(job: Job, trial: Trial) -> np.ndarray:
    """Each scored example's id."""
    if job.test is None:
        return job.model.ids[trial.rows]
    return job.test.numbers if job.test.ids is None else job.test.ids


def write_files(job: Job, trial: Trial, k: int, sweep: Sweep | None = None) -> None:
    """Writes `output` and `report` for a trial's predictions at one k."""
    if job.arguments.output:
        outputs.write_csv(job.arguments.output, _columns(job, trial, k))
    if job.arguments.report:
        from tfknn.commands import reporting

        outputs.write(job.arguments.report, reporting.trial_page(job, trial, k, sweep))


def _columns(job: Job, trial: Trial, k: int) -> outputs.Columns:
    score, target = trial.score(k, job.model.weights), job.model.metadata.target
    places, names = numbers(job, trial).tolist(), ids(job, trial).tolist()
    return [
        ("example", places),
        *outputs.spread("label", score.truth, target),
        *outputs.spread("prediction", score.predictions, target),
        *([] if score.known is None else outputs.spread("known", score.known)),
        *([] if not _has_ids(job) else [("id", names)]),
    ]


def _has_ids(job: Job) -> bool:
    """Whether the scored examples have ids other than their numbers."""
    if job.test is None:
        return not np.array_equal(job.model.ids, job.numbers)
    return job.test.ids is not None
