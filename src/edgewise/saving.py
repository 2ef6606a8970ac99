"""Writing files so that none is left half-written or replaced unasked."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors.torch import save
from torch import Tensor

from edgewise.errors import InputError


@contextmanager
def atomic(path: str | PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield a free path with the same name. What is written there becomes `path` if the block ends without an error.

    That may be a file or a folder. Only a file is ever overwritten.
    """
    target = Path(path)
    _check_free(target, overwrite)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".partial-", dir=target.parent)  # renaming needs the same file system
    except OSError as error:
        raise InputError(f"Cannot write into the folder {target.parent}: {error.strerror}.") from error
    with scratch as folder:
        yield (partial := Path(folder, target.name))
        _check_free(target, overwrite)  # the work may have taken long
        partial.replace(target)


def _check_free(target: Path, overwrite: bool) -> None:
    if target.is_dir():
        raise InputError(f"{target} is an existing folder. Choose another name.")
    if target.exists() and not overwrite:
        raise InputError(f"{target} already exists. Choose another name, or ask to overwrite it.")


def write_tensors(
    tensors: dict[str, Tensor],
    path: str | PathLike[str],
    metadata: dict[str, str] | None = None,
    overwrite: bool = False,
) -> None:
    with atomic(path, overwrite) as partial:
        partial.write_bytes(save(tensors, metadata))  # save_file would let only the owner read it
