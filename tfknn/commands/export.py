"""Writes the next version of a SavedModel."""

from pathlib import Path

from tfknn.commands import console, outputs
from tfknn.commands.arguments import Arguments
from tfknn.commands.building import build
from tfknn.model import picture_convention

_DEFAULT_FOLDER = "saved_models"


def run(arguments: Arguments) -> None:
    """The `export` command."""
    outputs.check_folder("model_dir", arguments.model_dir or _DEFAULT_FOLDER)
    job = build(arguments)
    with job.phases.timed("export"):
        path = job.model.export(arguments.model_dir or Path(_DEFAULT_FOLDER, job.name))
    if arguments.json:
        console.print_json({"path": path} | job.summary())
        return
    convention = picture_convention(job.model)
    pictures = [("pictures", convention)] if convention else []
    console.print_facts([*job.facts(), *pictures, ("exported", path), ("time", job.phases)])
