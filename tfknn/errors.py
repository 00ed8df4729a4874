"""The exception for mistakes that the user can fix."""

from collections.abc import Collection


class InputError(ValueError):
    """Bad data or a bad option. The message names the cause and, where there is one, the fix."""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuses an option that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"`{name}` must be one of {', '.join(choices)}; got {value!r}")
