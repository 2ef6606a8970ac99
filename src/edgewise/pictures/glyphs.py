"""One warning for the characters that the font lacks. Matplotlib gives one for each, whenever it lays text out."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from edgewise.pictures.layout import text_width
from edgewise.pictures.scene import shorten

_MISSING = "Glyph .* missing from|Matplotlib currently does not support .* natively"


@contextmanager
def quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _MISSING)
        yield


def warn_of_missing(texts: Iterable[str]) -> None:
    lines = (line for text in texts for line in text.splitlines() if not line.isascii())
    if first := next(filter(_lacks_glyphs, lines), None):
        warnings.warn(
            f"Matplotlib's font lacks characters of {shorten(first)!r}, so they show as boxes. Add a font that has "
            "them to matplotlib.rcParams['font.family'].",
            stacklevel=4,
        )


def _lacks_glyphs(line: str) -> bool:
    """Only Matplotlib knows its chain of fallback fonts, and it tells only by warning."""
    with warnings.catch_warnings(record=True, action="ignore") as caught:
        warnings.filterwarnings("always", _MISSING)
        text_width(line)
    return bool(caught)
