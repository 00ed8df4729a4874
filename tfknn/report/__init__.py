"""Self-contained HTML pages: the one about a trial, and the parts for others."""

from tfknn.report.examples import Rows, Viewer
from tfknn.report.page import render
from tfknn.report.templates import Run

__all__ = ["Rows", "Run", "Viewer", "render"]
