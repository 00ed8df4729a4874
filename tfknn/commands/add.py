"""Adds labelled examples to an export, as its next version."""

from tfknn._internal import text
from tfknn.commands import inputs, updating
from tfknn.commands.arguments import Arguments
from tfknn.errors import InputError
from tfknn.model import Model


def run(arguments: Arguments) -> None:
    """The `add` command. If one file cannot be added, none is."""

    def add(model: Model) -> Model:
        for path in arguments.operands:
            part = inputs.read_labelled(path, model, arguments, prefer_test=False)
            # Lines and paths name rows only within one file or folder, unless the model has paths.
            own_ids = part.id_column or (part.ids is not None and _both_text(part.ids, model.ids))
            try:
                model = model.add(part.inputs(), part.labels, part.ids if own_ids else None)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
        return model

    updating.write_next_version(arguments, add, "added")


def _both_text(*arrays: object) -> bool:
    return all(map(text.is_text, arrays))
