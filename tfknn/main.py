"""Exact k-nearest-neighbour prediction.

usage: tfknn [COMMAND] [--flags]

  evaluate         score the test part (the default command)
  sweep            score every k from one search, and choose one by leave-one-out
  predict FILE...  label pictures, folders of them, and CSV, .npy and IDX files
  export           write the next version of a SavedModel
  serve            serve exports over HTTP, with a page to draw on

--flagfile=FILE reads flags from a file, such as those in flags/.
"""

import importlib
import os
import sys

from absl import flags

from tfknn.commands import console, settings
from tfknn.errors import InputError


def main(argv: list[str]) -> int:
    """Runs one command, and gives its exit status."""
    if {"-h", "--help", "--helpshort", "--helpfull"} & set(argv[1:]):
        print(__doc__ + flags.FLAGS.module_help(settings).replace(settings.__name__, "flags"))
        return 0
    try:
        command, files = settings.parse(argv)
        console.import_tensorflow_quietly()
        return importlib.import_module(f"tfknn.commands.{command}").run(*files) or 0
    except InputError as error:
        console.report_error(error)
        return 1
    except KeyboardInterrupt:
        return 130


def run() -> None:
    """The console script."""
    # A terminal that lacks a label's characters is no reason to lose the result.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = main(sys.argv)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        status = 141
    # TensorFlow takes half a second to shut down, and never does while it waits for a lost worker.
    os._exit(status)


if __name__ == "__main__":
    run()
