"""Zip archives, from the folder that `EDGEWISE_DATA` names or from the user's download cache."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

import pooch

from edgewise.errors import InputError


@contextmanager
def open_archive(name: str, url: str) -> Iterator[ZipFile]:
    """Open the archive `name`, such as "tu/MUTAG.zip". A parsing error in the block names the file."""
    folder = os.environ.get("EDGEWISE_DATA")
    local = Path(folder).expanduser() / name if folder else None
    path = local if local and local.is_file() else _cached(name, url)
    try:
        with ZipFile(path) as archive:
            yield archive
    except (BadZipFile, BadGzipFile, EOFError, zlib.error, ValueError) as error:
        raise InputError(
            f"{path} is truncated or damaged: {str(error).strip()}. Replace it with a fresh copy of {url}."
        ) from error


def has_member(archive: ZipFile, ending: str) -> bool:
    return any(name.endswith(ending) for name in archive.namelist())


def open_member(archive: ZipFile, ending: str) -> IO[bytes]:
    """Open the file whose path has this ending, whatever the archive's top folder is called."""
    names = [name for name in archive.namelist() if name.endswith(ending)]
    if not names:
        raise ValueError(f"it has no file *{ending}")
    return archive.open(min(names, key=len))  # macOS adds metadata twins with longer names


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
