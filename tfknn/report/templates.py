"""Fills in the templates of this folder, which extend base.html."""

import dataclasses
import re
from typing import Any

import jinja2
from markupsafe import Markup

from tfknn._internal import readable


@dataclasses.dataclass(frozen=True)
class Run:
    """Where a page's results came from.

    Attributes:
        title: the data set's name.
        facts: the settings, as names and values.
        command: the shell command that repeats the run.
    """

    title: str
    facts: list[tuple[str, str]]
    command: str


def fill(template: str, run: Run, **values: Any) -> str:
    """A page. Values are escaped. The filters are `name`, `number`, `count` and `percent`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tfknn.report", "."),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(name=_name, number=readable.number, count=_count, percent=_percent)
    return environment.get_template(template).render(run=run, **values)


def _name(text: str) -> Markup:
    """Users' text. It wraps after _ and /, and if it runs right to left, it keeps its place."""
    return Markup("<bdi>{}</bdi>").format(Markup("<wbr>").join(re.split("(?<=[_/])", str(text))))


def _count(count: int, noun: str = "", plural: str = "") -> str:
    """Such as "1,200", "1 error" or "3 classes"."""
    return f"{count:,} {noun if count == 1 or not noun else plural or noun + 's'}".strip()


def _percent(share: float | None, decimals: int = 1) -> str:
    """A share, which reads as 0% or 100% only if it is."""
    if share is None:
        return "none"
    least = 10.0 ** -(decimals + 2)
    if 0 < share < least / 2:
        return f"<{least:.{decimals}%}"
    return f">{1 - least:.{decimals}%}" if 1 - least / 2 <= share < 1 else f"{share:.{decimals}%}"
