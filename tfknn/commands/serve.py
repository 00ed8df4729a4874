"""Serves exports over HTTP."""

import logging

from tfknn import serving
from tfknn.commands.arguments import Arguments


def run(arguments: Arguments) -> None:
    """The `serve` command."""
    logging.basicConfig(format="%(message)s", force=True)
    logging.getLogger("tfknn").setLevel(logging.INFO)
    folder = arguments.model_dir

    def announce(url: str) -> None:
        print(f"serving {folder} at {url}", flush=True)

    serving.serve(folder, arguments.host, arguments.port, arguments.show_examples, announce)
