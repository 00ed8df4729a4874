"""Has tensorflow-datasets download and prepare a data set, without its waits and its chatter."""

import contextlib
import io
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import requests
import tensorflow_datasets as tfds

from tfknn.data import tfds_internals
from tfknn.errors import InputError

# On its own, tfds tries eleven times, and each time waits for ever.
RETRIES = 1
TIMEOUT_SECONDS = 8.0


class DownloadFailed(InputError):
    """The data set's host could not be reached, or sent something else."""


def prepare(builder: tfds.core.DatasetBuilder, manual_dir: str | None) -> None:
    """Writes the builder's records, from the files in `manual_dir` or else from the network."""
    folder = _manual_folder(builder.name, manual_dir) if manual_dir else None

    def refuse(url: str) -> NoReturn:
        name = getattr(builder.url_infos.get(url), "filename", None) or url.rpartition("/")[2]
        raise InputError(f"{folder} lacks {name}; download it from {url} into that folder")

    limits = tfds_internals.download_limits(RETRIES, TIMEOUT_SECONDS, refuse if folder else None)
    try:
        # tfds reuses what it extracted under the same bare name, and MNIST and Fashion-MNIST
        # share their names: in one folder the second would get the images of the first.
        with tempfile.TemporaryDirectory() as extract_dir, _quiet(), limits:
            builder.download_and_prepare(
                download_config=tfds.download.DownloadConfig(
                    extract_dir=extract_dir, manual_dir=folder, try_download_gcs=False
                )
            )
    except tfds_internals.ChecksumError as error:
        if folder is None:
            raise _failure(builder, "the host sent other content") from error
        files = [folder / str(info.filename) for info in builder.url_infos.values()]
        wrong = next((file for file in files if str(file) in str(error)), folder)
        raise InputError(
            f"{wrong} is not the published file of {builder.name}: its checksum differs; "
            "download it again or, if these are IDX files, give "
            f"`dataset={shlex.quote(str(folder))}`"
        ) from error
    except tfds.download.DownloadError as error:
        raise _failure(builder, str(error).rstrip(".")) from error
    except requests.RequestException as error:
        raise _failure(
            builder, f"no usable answer from its host, {type(error).__name__}"
        ) from error
    except (AssertionError, ImportError) as error:
        # How tfds asks for files that only a person can fetch, or for a package of its own.
        reason = " ".join(str(error).split())
        raise InputError(f"cannot prepare {builder.name}: {reason}") from error


def _manual_folder(name: str, manual_dir: str) -> Path:
    folder = Path(manual_dir).expanduser()
    if not folder.is_dir():
        raise InputError(f"`manual_dir` must be a folder, and {manual_dir} is none")
    return folder / name if (folder / name).is_dir() else folder


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Hides tfds's messages, and shows its progress bars on a terminal only."""
    tfds.display_progress_bar(sys.stderr.isatty())
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        tfds.enable_progress_bar()


def _failure(builder: tfds.core.DatasetBuilder, cause: str) -> DownloadFailed:
    ways = "give `manual_dir=FOLDER` with its published files, or `dataset=FOLDER` with IDX files"
    if builder.name == "fashion_mnist":
        ways += ", or install Debian's dataset-fashion-mnist package"
    return DownloadFailed(
        f"could not download {builder.name} ({cause}); to work offline, {ways}; "
        "`dataset=sample` needs no download"
    )
