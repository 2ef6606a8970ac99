"""Zip archives, from the folder that `EDGEWISE_DATA` names or from the user's download cache."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from gzip import BadGzipFile
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

import pandas as pd
import pooch

from edgewise.errors import InputError


class Folder:
    """An unpacked archive, with the part of `ZipFile` that the readers use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Not the whole tree: a wrong path may well be a home folder.
        found = (file for pattern in ("*", "*/*", "*/raw/*", "*/mapping/*") for file in path.glob(pattern))
        self.names = [file.relative_to(path).as_posix() for file in found]

    def namelist(self) -> list[str]:
        return self.names

    def open(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")


Archive = ZipFile | Folder


@contextmanager
def open_archive(name: str, url: str) -> Iterator[Archive]:
    """Open the archive `name`, such as "tu/MUTAG.zip". A parsing error in the block names the file."""
    folder = os.environ.get("EDGEWISE_DATA")
    local = Path(folder).expanduser() / name if folder else None
    path = local if local and local.is_file() else _cached(name, url)
    with open_local(path, f" Replace it with a fresh copy of {url}.") as archive:
        yield archive


@contextmanager
def open_local(path: Path, advice: str = "") -> Iterator[Archive]:
    """Open a zip file or a folder. A parsing error in the block names it."""
    try:
        with nullcontext(Folder(path)) if path.is_dir() else ZipFile(path) as archive:
            yield archive
    except InputError:
        raise
    except (BadZipFile, BadGzipFile, EOFError, zlib.error, ValueError) as error:
        raise InputError(f"{path} is truncated or damaged: {str(error).strip()}.{advice}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def has_member(archive: Archive, ending: str) -> bool:
    return any(name.endswith(ending) for name in archive.namelist())


def open_member(archive: Archive, ending: str) -> IO[bytes]:
    """Open the file whose path has this ending, whatever the archive's top folder is called."""
    names = [name for name in archive.namelist() if name.endswith(ending)]
    if not names:
        raise ValueError(f"it has no file *{ending}")
    return archive.open(min(names, key=len))  # macOS adds metadata twins with longer names


def name_columns(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """These layouts have no headers. One column gets `name`, and several get it with a number."""
    width = table.shape[1]
    return table.set_axis([name] if width == 1 else [f"{name}{place + 1}" for place in range(width)], axis=1)


def _cached(name: str, url: str) -> Path:
    cache = pooch.Pooch(pooch.os_cache("edgewise"), base_url="", registry={name: None}, urls={name: url})
    try:
        return Path(cache.fetch(name, downloader=_download))
    except (OSError, BadZipFile) as error:
        raise InputError(
            f"Could not download {url}: {error}. Check the data set's name (letter case matters) and the "
            f"connection, or set EDGEWISE_DATA to a folder that holds {name}."
        ) from error


def _download(url: str, temporary: str, cache: pooch.Pooch) -> None:
    """Pooch keeps the file only if this returns, so a cut-off transfer or an error page is never cached."""
    pooch.HTTPDownloader(chunk_size=1 << 20)(url, temporary, cache)
    ZipFile(temporary).close()
