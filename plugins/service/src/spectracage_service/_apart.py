"""Reading files in a process of its own.

A damaged file can crash a format's library, or keep it busy for minutes. That must cost one row.
"""

from __future__ import annotations

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import spectracage as sc


@attrs.frozen
class Limits:
    """``is_foreign`` if the file comes from a client, and so may not name other files."""

    rows: int
    seconds: float
    is_foreign: bool


class _Process:
    """Started when first needed, and again after it has died. It ends with its input."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        atexit.register(self._end)

    def read(self, path: Path, options: Any, limits: Limits) -> sc.Dataset:
        question = pickle.dumps((Path.cwd(), path, options, limits))
        with self._lock:
            if self._child is None or self._child.poll() is not None:
                self._end()
                # -P: the working folder may be the watched one, whose files are not to be imported.
                command = [sys.executable, "-P", "-c", f"import {__name__} as m; m.answer()"]
                pipe = subprocess.PIPE
                self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe)
            child, timer = self._child, threading.Timer(limits.seconds, self._child.kill)
            assert child.stdin
            assert child.stdout
            timer.daemon = True
            timer.start()
            try:
                child.stdin.write(question)
                child.stdin.flush()
                found: sc.Dataset | str = pickle.load(child.stdout)
            except BaseException as error:
                self._end()  # else its answer would be taken for the next file's
                if not isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                    raise
                found = (
                    f"{path.name} crashed its reader, or took over {limits.seconds:g} seconds to "
                    "read. Check that it is whole, and holds spectra."
                )
            finally:
                timer.cancel()
        if isinstance(found, str):
            raise sc.DataError(found)
        return found

    def _end(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(OSError), child:
                child.kill()


read_apart = _Process().read


def answer() -> None:
    """The other process: a Dataset for each question, or why there is none."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with os.fdopen(os.dup(1), "wb") as answers, suppress(EOFError, BrokenPipeError):
        os.dup2(2, 1)  # what a library prints is no answer
        while True:
            folder, *question = pickle.load(sys.stdin.buffer)
            found: sc.Dataset | str
            try:
                os.chdir(folder)
                found = _read(*question)
            except Exception as error:
                found = str(error) if isinstance(error, sc.SpectracageError) else repr(error)
            pickle.dump(found, answers)
            answers.flush()


def _read(path: Path, options: Any, limits: Limits) -> sc.Dataset:
    from spectracage_formats import read_chunks

    if limits.is_foreign and _names_other_files(path):
        raise sc.DataError(f"{path.name} takes its data from other files. Export it as one.")
    data = next(read_chunks(path, rows=limits.rows + 1, **options)).data
    if len(data) > limits.rows:
        raise sc.DataError(
            f"{path.name} holds over {limits.rows:,} spectra, the limit. Use `spectracage assess`."
        )
    return data


def _names_other_files(path: Path) -> bool:
    """HDF5, and so NetCDF and MATLAB files, can ask for the bytes of any file on this machine."""
    import h5py

    def leads_out(name: str, link: object) -> bool | None:
        node = file[name] if isinstance(link, h5py.HardLink) else None
        is_elsewhere = isinstance(node, h5py.Dataset) and (node.external or node.is_virtual)
        return True if is_elsewhere or isinstance(link, h5py.ExternalLink) else None

    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path, "r") as file:
        return bool(file.visititems_links(leads_out))
