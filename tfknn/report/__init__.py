"""Self-contained HTML pages: about a trial, and about an audit."""

from tfknn.report.audit import render_audit
from tfknn.report.examples import Rows, Viewer
from tfknn.report.page import render
from tfknn.report.templates import Run

__all__ = ["Rows", "Run", "Viewer", "render", "render_audit"]
