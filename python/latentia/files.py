"""Writing a file so that an interruption leaves the old one whole."""

import os
import secrets
import shutil
from pathlib import Path
from typing import Any

from latentia.errors import ModelError, quoted


def path_of(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"path must be the name of a file, not {quoted(path)}.")
    return Path(path).expanduser()


def writable(path: Any, purpose: str) -> Path:
    """The file that `path` leads to. `purpose` completes "cannot ...", as in "save the fit"."""
    target = Path(os.path.realpath(path_of(path)))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot {purpose}: there is no folder {quoted(str(target.parent))}.")
    if target.exists() and not target.is_file():
        raise ModelError(f"cannot {purpose}: {quoted(str(path))} is not a file. Give a file's name.")
    return target


def write_whole(target: Path, content: bytes) -> None:
    """Write a temporary file beside `target`, and put it in place once it is whole."""
    temporary = target.with_name(f".latentia-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
