"""Labels the user's files."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfknn import data, pictures
from tfknn._internal.batches import batches
from tfknn._internal.files import file_errors
from tfknn.commands import console, flags, inputs, outputs
from tfknn.commands.arguments import Arguments
from tfknn.commands.building import build
from tfknn.commands.job import Job
from tfknn.commands.predictions import Predictions
from tfknn.errors import InputError
from tfknn.model import picture_convention

_STEP_ELEMENTS = 2**23


class _Queries(NamedTuple):
    """The examples of one file, or of several pictures."""

    paths: list[Path]
    part: data.Part
    are_pictures: bool


def run(arguments: Arguments) -> int:
    """The `predict` command. A bad file is named and skipped, and makes the exit status 1."""
    job = build(arguments)
    convention = arguments.convention or picture_convention(job.model)
    problems: list[str] = []
    read = list(_read_files(job, convention, problems))
    seen = _as_seen(arguments, read) if arguments.save_pictures else {}
    predictions = _predict(job, read, problems)

    if arguments.kaggle:
        if problems:
            raise InputError(f"no submission was written, as it would lack rows: {problems[0]}")
        outputs.write_csv(arguments.output, predictions.as_submission())
    elif arguments.output and len(predictions):
        outputs.write_csv(arguments.output, predictions.as_columns())
    for path, example in seen.items():
        with file_errors(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
        outputs.write(path, pictures.to_png(example))

    if arguments.json:
        result = {"convention": convention, "notes": job.notes, "failed": problems}
        console.print_json({"predictions": predictions.as_json()} | result)
    elif len(predictions):
        facts = job.facts()
        if any(queries.are_pictures for queries in read):
            facts.append(("pictures", f"framed as {convention}; --convention changes that"))
        console.print_facts(facts)
        predictions.print(arguments.output)
    for problem in problems:
        console.report_error(problem)
    return int(bool(problems))


def _read_files(job: Job, convention: str | None, problems: list[str]) -> Iterator[_Queries]:
    """The files that can be read, in order. Consecutive pictures are searched as one batch."""
    named: list[tuple[Path, str]] = []
    for given in (Path(file).expanduser() for file in job.arguments.operands):
        if not given.is_dir():
            named.append((given, given.name))
        elif found := pictures.picture_files(given):
            named += ((path, path.relative_to(given).as_posix()) for path in found)
        else:
            problems.append(f"{given} holds no pictures")
    for are_rows, group in itertools.groupby(named, lambda file: data.is_query_file(file[0])):
        framed = []
        for path, name in group:
            try:
                if are_rows:
                    yield _Queries([path], inputs.read_rows(path, job.model, job.arguments), False)
                else:
                    framed.append((path, name, inputs.read_picture(path, job.model, convention)))
            except InputError as error:
                problems.append(_about(path, error))
        if framed:
            paths, names, examples = zip(*framed, strict=True)
            part = data.Part.from_arrays(np.array(examples), ids=np.array(names, object))
            yield _Queries(list(paths), part, True)


def _predict(job: Job, read: list[_Queries], problems: list[str]) -> Predictions:
    predictions = Predictions(job)
    total = sum(len(queries.part) for queries in read)
    with job.searching(total) as progress:
        job.model.index.prepare(total, job.model.k)
        for paths, part, are_pictures in read:
            answers = []
            try:
                for step in _steps(part):
                    answers.append(job.model.answer(step, outputs=predictions.outputs))
                    progress(len(step))
            except InputError as error:
                problems.append(_about(paths[0], error))
            else:
                predictions.extend(paths, part, answers, numbered=not are_pictures)
    return predictions


def _steps(part: data.Part) -> Iterator[Any]:
    if part.table is None:
        return batches(part.examples(), "queries", _STEP_ELEMENTS)
    rows = max(_STEP_ELEMENTS // max(part.table.num_columns, 128), 1)
    return (part.table.slice(start, rows) for start in range(0, max(len(part), 1), rows))


def _as_seen(arguments: Arguments, read: list[_Queries]) -> dict[Path, np.ndarray]:
    """The files of `save_pictures`, each with its example."""
    folder = Path(arguments.save_pictures).expanduser()
    framed = (zip(q.paths, q.part.to_array(), strict=True) for q in read if q.are_pictures)
    # The number and the suffix keep these apart from each other and from the originals.
    seen = {
        folder / f"{number}-{path.stem}.seen.png": example
        for number, (path, example) in enumerate(itertools.chain(*framed), 1)
    }
    outputs.check_not_read(arguments, "save_pictures", *seen)
    return seen


def _about(path: Path, error: InputError) -> str:
    message = flags.spell(str(error))
    return message if str(path) in message else f"{path}: {message}"
