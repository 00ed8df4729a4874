"""Keeps the newest working version of a model loaded, and a few others on demand."""

import gc
import logging
import os
import pathlib
import threading

from tfknn.errors import InputError
from tfknn.saved_model.versions import versions
from tfknn.serving.version import Version

POLL_SECONDS = 1.0
MAX_OTHER_VERSIONS = 2

_logger = logging.getLogger(__name__)

_Stamp = frozenset[tuple[pathlib.Path, int, int]]


class Repository:
    """The versions in a model's base folder. `current` changes only to a version that has run."""

    current: Version

    def __init__(self, model_dir: str | os.PathLike[str]) -> None:
        self._folder = pathlib.Path(os.path.abspath(os.path.expanduser(model_dir)))
        self.name = self._folder.name
        self._loading = threading.RLock()
        # Both note the files as they were, so that a version is read again when they change.
        self._loaded: dict[int, tuple[_Stamp, Version]] = {}
        self._broken: dict[int, tuple[_Stamp, str]] = {}
        newest = self._newest()
        if newest is None:
            raise InputError(self._why_empty(model_dir))
        self.current = newest

    def loaded(self) -> list[Version]:
        """The versions in memory, newest first."""
        return [version for _, (_, version) in sorted(self._loaded.copy().items(), reverse=True)]

    def load(self, number: int) -> Version | None:
        """That version, read from disk if need be; None if it is missing or broken."""
        with self._loading:
            path = versions(self._folder).get(number)
            if path is None:
                return None
            version = self._read(number, path)
            self._unload_surplus()
            return version

    def watch(self, stop: threading.Event) -> None:
        """Follows the folder until `stop` is set."""
        while not stop.wait(POLL_SECONDS):
            try:
                self.refresh()
            except OSError as error:  # Such as files that vanish while they are listed.
                _logger.warning("Could not look for a new version of %s: %s", self.name, error)

    def refresh(self) -> None:
        """Switches to the newest working version. With none on disk, the current one stays."""
        with self._loading:
            newest = self._newest()
            if newest is not None and newest is not self.current:
                self.current = newest
                _logger.info("Serving version %d of %s", newest.number, self.name)
            self._unload_surplus()

    def _newest(self) -> Version | None:
        found = reversed(versions(self._folder).items())
        return next(filter(None, (self._read(number, path) for number, path in found)), None)

    def _read(self, number: int, path: pathlib.Path) -> Version | None:
        stamp = _stamp(path)
        if number in self._loaded and self._loaded[number][0] == stamp:
            return self._loaded[number][1]
        if number in self._broken and self._broken[number][0] == stamp:
            return None
        try:
            version = Version(path, number)
        except Exception as error:  # A damaged SavedModel can fail in any way.
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            self._broken[number] = stamp, cause
            if self._loaded:
                _logger.warning("Version %d of %s does not load: %s", number, self.name, cause)
            return None
        self._loaded[number] = stamp, version
        return version

    def _unload_surplus(self) -> None:
        """Forgets deleted versions, and those loaded longest ago. Calls under way still finish."""
        others = [number for number in self._loaded if number != self.current.number]
        on_disk = versions(self._folder)
        kept = [number for number in others if number in on_disk][-MAX_OTHER_VERSIONS:]
        for number in set(others).difference(kept):
            del self._loaded[number]
            gc.collect()  # A loaded model is full of cycles, which would keep its data for long.

    def _why_empty(self, model_dir: str | os.PathLike[str]) -> str:
        if self._broken:
            number = max(self._broken)
            cause = self._broken[number][1]
            return f"version {number} in {model_dir} does not load ({cause}); export it again"
        if (self._folder / "saved_model.pb").exists():
            return f"{model_dir} is one version of a model; give the folder above it"
        return f"{model_dir} holds no exported model; export one there first"


def _stamp(path: pathlib.Path) -> _Stamp:
    stats = {file: file.stat() for file in path.rglob("*")}
    return frozenset((file, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items())
