"""Removes examples from an export by their ids, as its next version."""

from tfknn._internal import text
from tfknn.commands import updating
from tfknn.commands.arguments import Arguments
from tfknn.errors import InputError
from tfknn.model import Model


def run(arguments: Arguments) -> None:
    """The `remove` command. If one id is not there, nothing is removed."""

    def remove(model: Model) -> Model:
        given = arguments.operands
        return model.remove(
            given if text.is_text(model.ids) else [_number(id_, model) for id_ in given]
        )

    updating.write_next_version(arguments, remove, "removed")


def _number(id_: str, model: Model) -> int:
    try:
        return int(id_)
    except ValueError:
        raise InputError(
            f"the model's ids are numbers, such as {model.ids[0]}; got {id_!r}"
        ) from None
