"""Settings for the whole process, which a command may make and the library may not."""

import gc
import io
import logging
import os
import sys
from typing import Any

# TensorFlow loads these for Keras if it can, which takes a second or more. No command needs them.
_OPTIONAL = ("keras.src", "h5py", "scipy.sparse")


class LenientStream(io.FileIO):
    """A standard stream whose failure does not stop a run from writing its files.

    Attributes:
        error: why some output was lost, if any was.
    """

    error: OSError | None = None

    def write(self, content: Any) -> int:
        try:
            return super().write(content) or 0
        except OSError as error:
            self.error = error
            return len(content)


def make_lenient(name: str) -> LenientStream:
    """Replaces `sys.stdout` or `sys.stderr`, and gives the file under the new one."""
    old = getattr(sys, name)  # None if the shell closed it.
    raw = LenientStream(old.fileno(), "w", closefd=False) if old else LenientStream(os.devnull, "w")
    stream = io.TextIOWrapper(
        io.BufferedWriter(raw),
        getattr(old, "encoding", None),
        "backslashreplace",  # A terminal may lack a label's characters.
        line_buffering=raw.isatty() or name == "stderr",
    )
    setattr(sys, name, stream)
    return raw


def import_tensorflow() -> None:
    """Imports TensorFlow quickly, without the notices that it logs before reading its log level."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    stderr = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    hidden = dict.fromkeys(name for name in _OPTIONAL if name not in sys.modules)
    sys.modules.update(hidden)  # type: ignore[arg-type]
    gc.disable()  # The import makes a million objects, and none is garbage.
    try:
        import tensorflow as tf
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()
    for name in (tf.get_logger().name, "absl"):  # tfds logs through absl.
        logging.getLogger(name).setLevel(logging.ERROR)
