"""What `add` and `remove` share: load an export, change it, and write its next version."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from tfknn._internal import text
from tfknn._internal.files import file_errors
from tfknn.commands import console, outputs
from tfknn.commands.arguments import Arguments
from tfknn.commands.building import load_model
from tfknn.errors import InputError
from tfknn.model import Model


def write_next_version(arguments: Arguments, change: Callable[[Model], Model], verb: str) -> None:
    """Exports `change` of the newest version, and prints the ids that came or went."""
    folder = Path(arguments.model_dir).expanduser()
    if (folder / "saved_model.pb").exists():
        raise InputError(f"{folder} is one version; give the folder of all, {folder.parent}")
    outputs.check_folder("model_dir", folder)
    with _alone_in(folder):
        old = load_model(arguments.model_dir)
        new = change(old)
        path = new.export(folder)
    fewer, more = sorted((old.ids.tolist(), new.ids.tolist()), key=len)
    common = set(fewer)
    changed = [id_ for id_ in more if id_ not in common]
    if arguments.json:
        console.print_json({"path": path, verb: changed, "train_size": len(new.ids)})
        return
    console.print_facts(
        [
            (verb, f"{len(changed):,}, with the ids {text.listed([*map(str, changed)])}"),
            ("examples", f"{len(new.ids):,}"),
            ("exported", path),
        ]
    )


@contextlib.contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Waits for other updates. Two that began from one version would lose the first's change."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32" and folder.is_dir():
            import fcntl

            with file_errors(folder):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
