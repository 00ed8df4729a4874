"""The page on which a person tries the served model. Its own files are in ../static."""

from tfknn.serving.page.routes import Page

__all__ = ["Page"]
