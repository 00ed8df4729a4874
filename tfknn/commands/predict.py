"""Labels the user's files."""

import pathlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfknn import data, pictures
from tfknn._internal.batches import batches
from tfknn._internal.files import file_errors
from tfknn.commands import console, scoring, settings
from tfknn.commands.settings import FLAGS
from tfknn.commands.setup import build, describe
from tfknn.errors import InputError
from tfknn.model import Classifier, Model, load
from tfknn.model.base import as_array

_STEP_ELEMENTS = 2**21
_NEIGHBORS_SHOWN = 5


class _Queries(NamedTuple):
    """One file's `[rows, ...]` examples."""

    path: pathlib.Path
    examples: np.ndarray
    is_picture: bool


def run(*files: str) -> int:
    """The `predict` command. A bad file is named and skipped, and makes the exit status 1."""
    if FLAGS.model_dir:
        model: Model = load(FLAGS.model_dir)
        k = FLAGS.k if FLAGS["k"].present else model.k
        facts, numbers = [("model", describe(model, k))], np.arange(model.index.size)
    else:
        setup = build()
        model, k, facts, numbers = setup.model, FLAGS.k, setup.facts(), setup.source.train.numbers
    convention = FLAGS.convention or model.convention
    problems: list[str] = []
    read = list(_read_files(files, model, convention, problems))
    predictions = _predict(model, k, read, numbers)

    if FLAGS.output and predictions:
        _write_output(model, predictions, problems)
    if FLAGS.save_pictures:
        _save_pictures([queries for queries in read if queries.is_picture])
    if FLAGS.json:
        console.print_json(
            {"predictions": predictions, "convention": convention, "failed": problems}
        )
    elif predictions:
        if any(queries.is_picture for queries in read):
            facts.append(("pictures", f"framed as {convention}; --convention changes that"))
        console.print_facts(facts)
        _print_predictions(predictions)
    for problem in problems:
        console.report_error(problem)
    return int(bool(problems))


def _read_files(
    files: tuple[str, ...], model: Model, convention: str | None, problems: list[str]
) -> Iterator[_Queries]:
    for given in (pathlib.Path(file).expanduser() for file in files):
        paths = pictures.picture_files(given) if given.is_dir() else [given]
        if not paths:
            problems.append(f"{given} holds no pictures")
        for path in paths:
            try:
                yield _read_file(path, model, convention)
            except InputError as error:
                problems.append(str(error) if str(path) in str(error) else f"{path}: {error}")


def _read_file(path: pathlib.Path, model: Model, convention: str | None) -> _Queries:
    shape = model.examples.shape
    if data.is_query_file(path):
        options = settings.data_options()
        rows = data.read_queries(path, shape, model.columns, model.target, options).to_array()
        for batch in batches(rows, "queries"):
            model.examples.check(batch)
        return _Queries(path, rows, is_picture=False)
    picture = pictures.open_picture(path)
    if convention is None:
        raise InputError("this model's examples are not pictures of 0 to 255; give CSV or .npy")
    return _Queries(path, pictures.to_example(picture, shape, convention)[None], is_picture=True)


def _predict(
    model: Model, k: int, read: list[_Queries], numbers: np.ndarray
) -> list[dict[str, Any]]:
    places = [
        {"source": str(queries.path)} | ({} if queries.is_picture else {"row": row + 1})
        for queries in read
        for row in range(len(queries.examples))
    ]
    if not places:
        return []
    answers: list[dict[str, Any]] = []
    with console.progress_bar(len(places)) as bar:
        for step in batches(np.concatenate([q.examples for q in read]), "queries", _STEP_ELEMENTS):
            poll = model.poll(step, k)
            outputs = model.outputs(poll, [model.output, "vote_share"])
            distances, indices = poll.neighbors
            outputs |= {"neighbor_indices": numbers[indices], "neighbor_distances": distances}
            columns = (as_array(column).tolist() for column in outputs.values())
            answers += (dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True))
            bar.update(len(step))
    for answer in answers:
        if isinstance(model, Classifier):
            answer["name"] = model.class_name(answer["label"])
        else:
            answer["label"] = answer["value"]
    return [place | answer for place, answer in zip(places, answers, strict=True)]


def _print_predictions(predictions: list[dict[str, Any]]) -> None:
    if FLAGS.output:
        console.print_facts([("predicted", f"{len(predictions):,} examples, for {FLAGS.output}")])
        return

    def cells(found: dict[str, Any]) -> list[Any]:
        source = found["source"] + (f" row {found['row']}" if "row" in found else "")
        pairs = list(zip(found["neighbor_indices"], found["neighbor_distances"], strict=True))
        nearest = " ".join(f"{row} ({distance:.5g})" for row, distance in pairs[:_NEIGHBORS_SHOWN])
        if "value" in found:
            return [source, " ".join(f"{value:.6g}" for value in np.ravel(found["value"])), nearest]
        return [source, found["label"], found["name"], f"{found['vote_share']:.0%}", nearest]

    middle = ["value"] if "value" in predictions[0] else ["label", "class", "votes"]
    header = ["source", *middle, "nearest examples (distance)"]
    print()
    console.print_table(header, map(cells, predictions), text=range(len(header)))


def _write_output(model: Model, predictions: list[dict[str, Any]], problems: list[str]) -> None:
    if FLAGS.kaggle:
        if problems:
            raise InputError(f"no submission was written, as its ids would shift: {problems[0]}")
        rows = ([n, *np.ravel(found["label"]).tolist()] for n, found in enumerate(predictions, 1))
        console.write_csv(FLAGS.output, ["ImageId", *scoring.value_columns("Label", model)], rows)
        return
    extras = ["name", "vote_share"] if isinstance(model, Classifier) else []
    nearest = [f"neighbor_{n + 1}" for n in range(len(predictions[0]["neighbor_indices"]))]
    header = ["source", "row", *scoring.value_columns(model.output, model), *extras, *nearest]
    rows = (
        [
            found["source"],
            found.get("row"),
            *np.ravel(found["label"]).tolist(),
            *(found[name] for name in extras),
            *found["neighbor_indices"],
        ]
        for found in predictions
    )
    console.write_csv(FLAGS.output, header, rows)


def _save_pictures(read: list[_Queries]) -> None:
    folder = pathlib.Path(FLAGS.save_pictures).expanduser()
    with file_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for number, queries in enumerate(read, 1):
            # The number and the suffix keep these apart from each other and from the originals.
            path = folder / f"{number}-{queries.path.stem}.seen.png"
            path.write_bytes(pictures.to_png(queries.examples[0]))
