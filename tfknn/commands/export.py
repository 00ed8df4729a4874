"""Writes the next version of a SavedModel."""

import pathlib

from tfknn.commands import console
from tfknn.commands.settings import FLAGS
from tfknn.commands.setup import build


def run() -> None:
    """The `export` command."""
    setup = build()
    with setup.phases.timed("export"):
        path = setup.model.export(
            FLAGS.model_dir or pathlib.Path("saved_models", setup.source.name)
        )
    if FLAGS.json:
        console.print_json({"path": path} | setup.summary())
        return
    pictures = [("pictures", setup.model.convention)] if setup.model.convention else []
    console.print_facts([*setup.facts(), *pictures, ("exported", path), ("time", setup.phases)])
