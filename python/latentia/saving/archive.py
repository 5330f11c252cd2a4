"""The file: a zip of ``fit.json`` and ``arrays/N.npy``. Reading it takes memory in proportion to its size."""

import io
import json
import math
import os
import zipfile
import zlib
from typing import IO, Any

import numpy as np

from latentia import _core, options
from latentia.errors import DataError, LatentiaError, quoted
from latentia.files import path_of, writable, write_whole
from latentia.saving import catalog
from latentia.saving.codec import Reader, UnknownContent, Writer

_HEAD, _CHECKSUMS, _MARK = "fit.json", "checksums.json", "latentia fit"
#: A file's members may hold this many bytes, and this many more for each byte of the file.
_FREE_BYTES, _MOST_RATIO = 2**21, 10


def save(fit: Any, path: Any, data: bool = False) -> None:
    """Write a temporary file beside `path`, and put it in place once it is whole."""
    content = to_bytes(fit, options.flag("data", data))
    if hasattr(path, "write"):
        path.write(content)
        return
    write_whole(writable(path, "save the fit"), content)


def load(path: Any) -> Any:
    """Read a fit or a comparison that was written by its ``save`` method.

    Parameters
    ----------
    path : str or path
        The file. An open binary file serves too.

    Returns
    -------
    Fit or Comparison
        It prints, plots, reports and scores new rows as the original did. Methods that need the
        fitted rows work only if it was saved with ``data=True``.
    """
    if hasattr(path, "read"):
        return from_bytes(path.read())
    with path_of(path).open("rb") as file:
        return _read(file, quoted(str(path)))


def to_bytes(fit: Any, data: bool | None = None) -> bytes:
    """The content of a saved file. By default it has the rows if the fit has them."""
    writer = Writer(data is not False)
    root = writer.write(fit)
    if data and writer.lacks_rows:
        raise DataError("data=True needs the fitted rows, and this fit was loaded from a file without them.")
    head = {"kind": _MARK, "format": catalog.FORMAT, "latentia": _core.__version__}
    head |= {"root": root, "records": writer.records, "n_arrays": len(writer.arrays)}
    text, buffer = json.dumps(head, allow_nan=False, separators=(",", ":")).encode(), io.BytesIO()
    is_packed = len(text) <= _FREE_BYTES or len(text) <= _MOST_RATIO * len(zlib.compress(text))
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(
            zipfile.ZipInfo(_HEAD), text, zipfile.ZIP_DEFLATED if is_packed else zipfile.ZIP_STORED
        )
        for position, array in enumerate(writer.arrays):
            member = zipfile.ZipInfo(f"arrays/{position}.npy")
            with archive.open(member, "w", force_zip64=array.nbytes > 2**30) as file:
                np.lib.format.write_array(file, array, version=(1, 0), allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(_CHECKSUMS), json.dumps(_checksums(archive)), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _checksums(archive: zipfile.ZipFile) -> dict[str, int]:
    """A zip tool renews a member's own checksum when it is edited, but not the list of them."""
    return {member.filename: member.CRC for member in archive.infolist() if member.filename != _CHECKSUMS}


def from_bytes(content: Any) -> Any:
    """The reverse of `to_bytes`."""
    return _read(io.BytesIO(content), "the content")


def _read(file: IO[bytes], name: str) -> Any:
    foreign = DataError(f"{name} is not a fit saved by latentia. load() reads what fit.save() wrote.")
    start, size = file.read(30 + len(_HEAD)), file.seek(0, os.SEEK_END)
    if not b"PK\x03\x04".startswith(start[:4]):
        raise foreign
    head: Any = {}
    try:
        with zipfile.ZipFile(file) as archive:
            if _HEAD not in archive.namelist():
                raise foreign
            if sum(member.file_size for member in archive.infolist()) > _FREE_BYTES + _MOST_RATIO * size:
                raise ValueError("it would unpack to far more than a saved fit does")
            head = json.loads(_member(archive, _HEAD))
            if not isinstance(head, dict) or head.get("kind") != _MARK:
                raise foreign
            if head["format"] > catalog.FORMAT:
                raise UnknownContent(f"format {quoted(head['format'])}")
            if _CHECKSUMS in archive.namelist():
                listed, found = json.loads(_member(archive, _CHECKSUMS)), _checksums(archive)
                for member in (member for member in listed if listed[member] != found.get(member)):
                    raise ValueError(f"{member} was changed after it was saved")
            arrays = [_array(_member(archive, f"arrays/{j}.npy")) for j in range(head["n_arrays"])]
        fit = Reader(head["records"], arrays, head["format"]).read(head["root"])
        if not hasattr(type(fit), "save"):
            raise ValueError("it holds no fit")
        return fit
    except UnknownContent as error:
        raise DataError(
            f"{name} has {error}, which latentia {_core.__version__} does not know. It was saved by version "
            f"{quoted(head.get('latentia'))}. Upgrade latentia to read it."
        ) from None
    except ImportError:
        raise  # The fault is the installation's, not the file's.
    except Exception as error:
        if error is foreign or (not _HEAD.encode().startswith(start[30:]) and not head):
            raise foreign from None
        detail = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        problem = "it is cut short" if "not a zip" in detail else detail[:200]
        cause = None if isinstance(error, LatentiaError | RecursionError) else error
        raise DataError(f"{name} is damaged ({problem}). Copy or save it again.") from cause


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Reading a stated size stops there, whatever the compressed stream holds, and checks the CRC."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("an unknown compression")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _array(content: bytes) -> Any:
    """NumPy would allocate what the header claims, so the claim is checked first."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind not in "biufmMU" or not dtype.itemsize:
        raise ValueError("an array is not of numbers or text")
    if math.prod(shape) * dtype.itemsize != len(content) - file.tell():
        raise ValueError("an array's size is not that of its header")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)
