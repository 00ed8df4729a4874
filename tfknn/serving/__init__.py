"""Serves exported models over TensorFlow Serving's REST protocol, with a page to try them on."""

from tfknn.serving.server import serve

__all__ = ["serve"]
