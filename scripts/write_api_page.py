"""Writes docs/api.md from the docstrings of the public names."""

import inspect
import pathlib
import re
from collections.abc import Iterator
from typing import Any

import tfknn
import tfknn.keras
import tfknn.sklearn
from tfknn import data, evaluation, pictures, serving

PAGE = pathlib.Path(__file__).parents[1] / "docs" / "api.md"

_MODEL = "neighbors answer add remove export ids"
_SCORE = "total known unknown distance_quantile"
# Each public name, and its members to show.
_NAMES: dict[str, tuple[Any, str]] = {
    "Classifier": (tfknn, f"predict predict_proba {_MODEL}"),
    "Regressor": (tfknn, ""),
    "Index": (tfknn, "search within prepare add remove export ids"),
    "load": (tfknn, ""),
    "evaluate": (tfknn, ""),
    "sweep": (tfknn, ""),
    "tune": (tfknn, ""),
    "audit": (tfknn, ""),
    "InputError": (tfknn, ""),
    "Classification": (
        evaluation,
        f"errors accuracy top5_accuracy baseline balanced_accuracy macro_f1 per_class {_SCORE}",
    ),
    "Regression": (evaluation, "rmse mae r2"),
    "KNN": (tfknn.keras, "model"),
    "serve": (serving, ""),
}
_OTHERS = [(data, "load"), (pictures, "open_picture"), (pictures, "to_example")]


def page() -> str:
    """The whole page."""
    parts = ["# API", "`scripts/write_api_page.py` writes this page from the docstrings."]
    entries = [(module, name, members) for name, (module, members) in _NAMES.items()]
    for module, name, members in [*entries, *((*other, "") for other in _OTHERS)]:
        thing = getattr(module, name)
        parts += [f"## {module.__name__}.{name}", *_describe(name, thing)]
        for member in members.split():
            parts += [f"### {name}.{member}", *_describe(member, getattr(thing, member))]
    parts += ["## tfknn.sklearn", inspect.cleandoc(tfknn.sklearn.__doc__ or "")]
    return "\n\n".join(parts) + "\n"


def _describe(name: str, thing: Any) -> Iterator[str]:
    if inspect.isfunction(thing) or "Args:" in (thing.__doc__ or ""):
        parameters = inspect.signature(thing).parameters.values()
        plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        yield f"`{name}{inspect.Signature(plain)}`"
    for paragraph in (inspect.getdoc(thing) or "").split("\n\n"):
        title, _, body = paragraph.partition(":\n")
        if paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        elif title in ("Args", "Attributes", "Raises"):
            items = (" ".join(item.split()).partition(": ") for item in re.split(r"\n {4}\b", body))
            yield f"**{title}**\n\n" + "\n".join(f"- `{key}`: {text}" for key, _, text in items)
        elif title == "Returns":
            yield "**Returns:** " + " ".join(body.split())
        else:
            yield paragraph


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
