"""What a model carries for its users. None of it changes a prediction."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np

from tfknn import pictures
from tfknn._internal.examples import Examples
from tfknn.errors import check_choice

_CONVENTION_SAMPLE = 1000


@dataclasses.dataclass(frozen=True)
class Metadata:
    """Names and settings that are exported with a model. `Classifier` documents each."""

    columns: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    id_column: str | None = None
    convention: str | None = None
    public: bool = False
    class_names: Mapping[Any, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_names(cls, values: Mapping[str, Any]) -> Self:
        """The checked metadata among `values`."""
        if (convention := values.get("convention")) is not None:
            check_choice("convention", convention, pictures.CONVENTIONS)
        names = values.get("class_names")
        names = () if names is None else names
        if not isinstance(names, Mapping) and all(isinstance(name, str) for name in names):
            names = enumerate(names)
        return cls(
            _names(values.get("columns", ())),
            _names(values.get("target", ())),
            values.get("id_column"),
            convention,
            bool(values.get("public")),
            {np.asarray(label).item(): str(name) for label, name in dict(names).items()},
        )

    def with_added_rows(self) -> Self:
        """The metadata after `add`. What was added is the user's own, so it is not public."""
        return dataclasses.replace(self, public=False)


class _Described(Protocol):
    metadata: Metadata
    examples: Examples


def picture_convention(model: _Described) -> str | None:
    """How a picture is brought to the form of a model's examples; None unless they are images."""
    examples = model.examples
    if model.metadata.convention or not examples.pixels:
        return model.metadata.convention
    rows = np.linspace(0, examples.count - 1, min(examples.count, _CONVENTION_SAMPLE))
    return pictures.infer_convention(examples.read(rows.astype(int)))


def _names(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))
