"""Put a bundle in its place whole or not at all, and never over files that are not a bundle's."""

import contextlib
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from polyad_runtime.bundle import MANIFEST, read_manifest
from polyad_runtime.errors import BundleError, PolyadError

_FILE_MANAGERS_OWN = {".DS_Store", "Thumbs.db"}


def refuse_unless_replaceable(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise PolyadError(f"{folder} is a file, and a bundle is a folder. Choose another --out.")
    try:
        ours = {MANIFEST, *read_manifest(folder).checksums}
    except BundleError:
        ours = set()
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if not path.is_dir() and name not in ours and path.name not in _FILE_MANAGERS_OWN:
            raise PolyadError(
                f"{folder} holds {name}, which is not part of a readable bundle. Move it, or choose another --out."
            )


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder to fill. It takes the place of `folder` if the block ends without an error."""
    folder = folder.resolve()
    unique = f".{folder.name}.{uuid.uuid4().hex[:8]}"
    new, old = folder.with_name(f"{unique}.new"), folder.with_name(f"{unique}.old")
    new.mkdir(parents=True)
    try:
        yield new
        refuse_unless_replaceable(folder)
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
