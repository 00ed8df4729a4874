"""Numbers as people read them."""

import math

_MOST_DIGITS = 17


def number(value: float, digits: int = 7) -> str:
    """`digits` significant digits and all before the point; an exponent only if it is extreme.

    >>> number(1681000.4, 4), number(48.85341), number(2024), number(3e-9)
    ('1,681,000', '48.85341', '2024', '3e-09')
    """
    if value and not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    before = math.floor(math.log10(abs(value))) + 1 if value else 1
    grouping = "," if before > 4 else ""  # Years have none.
    written = f"{value + 0.0:{grouping}.{max(digits - before, 0)}f}"
    return written.rstrip("0").rstrip(".") if "." in written else written


def digits_apart(first: float, second: float, least: int = 4) -> int:
    """The significant digits that show two of the numbers' difference, and at least `least`.

    >>> digits_apart(48.85341, 48.85127)
    6
    """
    if first == second:
        return least
    size, gap = (math.log10(x) for x in (max(abs(first), abs(second)), abs(first - second)))
    return min(max(math.floor(size) - math.floor(gap) + 2, least), _MOST_DIGITS)
