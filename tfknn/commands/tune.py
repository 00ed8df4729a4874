"""Chooses the model's settings on the training rows, and writes them as a flag file."""

import dataclasses
import os
import sys
from typing import Any

from tfknn.commands import console, flags, outputs
from tfknn.commands.arguments import Arguments
from tfknn.commands.building import build
from tfknn.commands.job import Job
from tfknn.config import ModelConfig
from tfknn.errors import InputError
from tfknn.evaluation import Candidate, Classification, Score, Tuning, run_trial, tune

_MOST_SHOWN = 8
_TITLES = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "rmse": "RMSE"}


def run(arguments: Arguments) -> None:
    """The `tune` command."""
    if os.environ.get("TF_CONFIG"):
        raise InputError("tune needs the whole training set in one process; unset TF_CONFIG")
    data_flags = _data_flags(arguments) if arguments.save_flags else []
    config = arguments.model_config()
    job = build(
        arguments, True, config if arguments.given("k") else dataclasses.replace(config, k=1)
    )
    tuning = _tune(job)
    chosen = _as_flags(tuning.config, job.model.task)
    if arguments.save_flags:
        comment = f"# Chosen by `tfknn tune`. Held out: {_figure(tuning.held_out, tuning.score)}."
        outputs.write(arguments.save_flags, "\n".join([comment, *data_flags, *chosen, ""]))
    test = None
    if job.test:
        with job.searching(len(job.test)) as progress:
            model, vote = tuning.model, (tuning.config.k, tuning.config.weights)
            trial = run_trial(model, *job.test_inputs(), vote[0], vote[1:], progress, every_k=False)
        test = trial.score(*vote)
    if arguments.json:
        console.print_json(_as_json(job, tuning, test))
    else:
        _print(job, tuning, test)


def _tune(job: Job) -> Tuning:
    """Tunes with a progress bar, and a line on stderr for each new leader."""
    arguments, size, shown = job.arguments, job.arguments.validation_size, set()
    with job.phases.timed("tune"), console.progress_bar(0) as bar:
        bar.desc, bar.unit = "tune", " searches"

        def progress(done: int, total: int, leader: Candidate | None) -> None:
            bar.total = total
            bar.update()
            if leader and leader not in shown:
                shown.add(leader)
                settings = " ".join(_as_flags(leader.config, job.model.task))
                figure = _number(leader.score, job.model.task)
                bar.write(f"search {done} of {total}: {figure} with {settings}", sys.stderr)

        return tune(
            job.model,
            score=arguments.score,
            fixed=list(filter(arguments.given, flags.MODEL)),
            max_k=arguments.max_k,
            validation_size=size if arguments.given("validation_size") else None,
            seed=arguments.sample_seed or 0,
            progress=progress,
        )


def _data_flags(arguments: Arguments) -> list[str]:
    """The flags that say which data to read, and how."""
    names = [name for name in flags.DATA if name == "dataset" or arguments.given(name)]
    if not (arguments.train_size or arguments.test_size):
        names = [name for name in names if name != "sample_seed"]
    words = list(filter(None, map(arguments.as_word, names)))
    for word in words:
        if word.strip().splitlines() != [word]:
            raise InputError(
                f"a flag file cannot hold {word!r}, which has a line break or ends in a space; "
                "rename that, or leave out `save_flags`"
            )
    return words


def _as_flags(config: ModelConfig, task: str) -> list[str]:
    """The flags that give these options. `standardize` is always among them: its default varies."""
    options = {
        name: getattr(config, name) for name in ("k", "metric", "weights")
    } | config.changes()
    if task == "regress":
        options.pop("ties", None)
    return [flags.spell(f"`{name}={value}`") for name, value in options.items()]


def _as_json(job: Job, tuning: Tuning, test: Score | None) -> dict[str, Any]:
    summary = job.summary()

    def options(config: ModelConfig) -> dict[str, Any]:
        named = {name: value for name, value in vars(config).items() if name in summary}
        return named | {"flags": _as_flags(config, job.model.task)}

    def figures(score: Score) -> dict[str, Any]:
        names = ("balanced_accuracy", "baseline") if isinstance(score, Classification) else ()
        return score.summary() | {name: getattr(score, name) for name in names}

    return (
        summary
        | options(tuning.config)
        | {
            "score": tuning.score,
            "held_out": figures(tuning.held_out) | {"nested": tuning.nested},
            "test": test and figures(test),
            "candidates": [
                options(each.config) | {tuning.score: each.score, "total": each.rows}
                for each in tuning.candidates
            ],
        }
    )


def _print(job: Job, tuning: Tuning, test: Score | None) -> None:
    task, held_out, leaders = job.model.task, tuning.held_out, tuning.candidates[:_MOST_SHOWN]
    console.print_facts(fact for fact in job.facts() if fact[0] != "model")
    print(f"\nThe leading settings, by leave-one-out on {leaders[0].rows:,} training examples:")
    rows = ([_number(c.score, task), " ".join(_as_flags(c.config, task))] for c in leaders)
    console.print_table([_TITLES[tuning.score], "flags"], rows, text=[1])
    print("The order allows for lucky values of k, and prefers the simpler of near equals.\n")
    how = "each predicted by a choice made without it" if tuning.nested else "which had no say"
    facts = [
        ("chosen", " ".join(_as_flags(tuning.config, task))),
        ("held out", f"{_figure(held_out, tuning.score)} on {held_out.total:,} examples, {how}"),
    ]
    if isinstance(held_out, Classification) and tuning.score == "accuracy":
        facts.append(
            ("baseline", f"{held_out.baseline:.2%}, by always giving the most common class")
        )
    if test:
        figure = _figure(test, tuning.score)
        facts.append(("test", f"{figure} on {test.total:,} test examples, which had no say"))
    if tuning.config.k == tuning.max_k and not job.arguments.given("k"):
        facts.append(("note", "That is the last k tried; a larger --max_k may do better."))
    if path := job.arguments.save_flags:
        facts.append(("saved", f"{path}, for --flagfile"))
    console.print_facts([*facts, ("time", str(job.phases))])


def _figure(score: Score, name: str) -> str:
    task = "classify" if isinstance(score, Classification) else "regress"
    return f"{_TITLES[name]} {_number(getattr(score, name), task)}"


def _number(value: float, task: str) -> str:
    return console.quantities(value) if task == "regress" else f"{value:.2%}"
