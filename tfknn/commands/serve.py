"""Serves exports over HTTP."""

import logging

from tfknn import serving
from tfknn.commands.settings import FLAGS


def run() -> None:
    """The `serve` command."""
    logging.basicConfig(format="%(message)s", force=True)
    logging.getLogger("tfknn").setLevel(logging.INFO)

    def announce(url: str) -> None:
        print(f"serving {FLAGS.model_dir} at {url}", flush=True)

    serving.serve(FLAGS.model_dir, FLAGS.host, FLAGS.port, FLAGS.show_examples, announce)
