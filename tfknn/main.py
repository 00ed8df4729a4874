"""The command line: `tfknn [COMMAND] [--flags]`, or `python -m tfknn.main`."""

import importlib
import os
import sys

import tfknn
from tfknn import process_options
from tfknn.commands import console, flags, outputs, process, registry
from tfknn.commands.arguments import Arguments
from tfknn.errors import InputError


def main(argv: list[str]) -> int:
    """Runs one command, and gives its exit status."""
    words = argv[1:]
    if {"-h", "--help", "--helpshort", "--helpfull"} & set(words):
        command = next((word for word in words if word in registry.COMMANDS), None)
        print(registry.help_text(flags.define(), command))
        return 0
    if "--version" in words:
        print("tfknn", tfknn.__version__)
        return 0
    try:
        arguments = Arguments(words)
        outputs.check(arguments)
        for note in arguments.notes:
            console.report_note(note)
        process.import_tensorflow()
        return importlib.import_module(f"tfknn.commands.{arguments.command}").run(arguments) or 0
    except InputError as error:
        console.report_error(error)
        return 1
    except KeyboardInterrupt:
        return 130


def run() -> None:
    """The console script."""
    os.environ.update(process_options.recommended())
    stdout, _ = map(process.make_lenient, ("stdout", "stderr"))
    status = main(sys.argv)
    sys.stdout.flush()
    if isinstance(stdout.error, BrokenPipeError):  # The reader, such as `head`, has had enough.
        status = status or 141
    elif stdout.error:
        console.report_error(f"cannot print the result: {stdout.error.strerror}")
        status = 1
    sys.stderr.flush()
    # TensorFlow takes half a second to shut down, and never does while it waits for a lost worker.
    os._exit(status)


if __name__ == "__main__":
    run()
