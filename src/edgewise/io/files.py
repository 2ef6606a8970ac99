"""Bytes and text of a file, within the size limits."""

import gzip
import zlib
from pathlib import Path

from edgewise.errors import InputError

MAX_BYTES = 200_000_000
MAX_CELLS = 20_000_000


def suffix(path: Path) -> str:
    """The ending that tells the format: ".csv" for "Mols.CSV.gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_size(origin: object, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"{origin} is over the limit of {limit:,} {unit}. Split it, or take a part.")


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path, path.stat().st_size, MAX_BYTES, "bytes")
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    check_size(path, len(content), MAX_BYTES, "bytes, unpacked")
    if not content.strip():
        raise InputError(f"{path} is empty.")
    return content


def read_text(path: Path) -> str:
    content = read_bytes(path)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path} is not UTF-8 text (line {line}). Save it as UTF-8; in Excel, 'CSV UTF-8'.") from error
