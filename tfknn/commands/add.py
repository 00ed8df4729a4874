"""Adds labelled examples to an export, as its next version."""

from tfknn._internal import text
from tfknn.commands import console, inputs, updating
from tfknn.commands.arguments import Arguments
from tfknn.errors import InputError
from tfknn.model import Model


def run(arguments: Arguments) -> None:
    """The `add` command. If one file cannot be added, none is."""

    def add(model: Model) -> Model:
        for path in arguments.operands:
            source = inputs.read_labelled(path, model, arguments)
            part = source.train
            for note in source.notes:
                console.report_note(note)
            # Lines and numbers name rows only within their own file.
            named = part.ids is not None and text.is_text(part.ids) and text.is_text(model.ids)
            ids = part.ids if named or part.id_column else None
            try:
                model = model.add(part.inputs(), part.labels, ids)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
        return model

    updating.write_next_version(arguments, add, "added")
