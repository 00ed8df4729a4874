"""One self-contained HTML page about a trial."""

from tfknn.report.page import Run, render

__all__ = ["Run", "render"]
