"""Excel and OpenDocument workbooks, read as the CSV that one of their sheets would be."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Pipe
from pathlib import Path

from mixbound.core.errors import Unreadable
from mixbound.core.limits import MAX_BYTES
from mixbound.core.schema import shown, suggestion
from mixbound.sources.files.content import Content
from mixbound.sources.files.options import Options, unsettled
from mixbound.sources.files.packing import ZIP, check_size, open_zip
from mixbound.sources.files.tables.delimited import read_cells
from mixbound.sources.files.tables.text import plain_text

_SCRIPT = Path(__file__).with_name("workbook_process.py")
_PATIENCE = 60  # Seconds.
_LIGHT = 2**22  # Bytes of workbook and CSV. After more, a process is ended, to give its memory back.


class _Converter:
    """A process that runs the script. Starting one takes far longer than a small workbook does, so one is kept."""

    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        command = [sys.executable, "-P", str(_SCRIPT), *map(str, (theirs.fileno(), MAX_BYTES, _PATIENCE))]
        quiet = subprocess.DEVNULL
        with theirs:
            self.process = subprocess.Popen(
                command, stdin=quiet, stdout=quiet, stderr=quiet, pass_fds=[theirs.fileno()]
            )

    def convert(self, data: bytes, sheet: str | None) -> bytes:
        """Nothing, if the process dies or takes too long."""
        output = b""
        try:
            with suppress(EOFError, OSError):
                self.connection.send_bytes(json.dumps(sheet).encode() + b"\n" + data)
                output = self.connection.recv_bytes()
        finally:
            if output and len(data) + len(output) < _LIGHT and not _IDLE:
                _IDLE.append(self)
            else:
                self.process.kill()
                self.process.wait()
        return output


_IDLE: list[_Converter] = []
os.register_at_fork(after_in_child=_IDLE.clear)


def _converter() -> _Converter:
    with suppress(IndexError):
        if (kept := _IDLE.pop()).process.poll() is None:
            return kept
    return _Converter()


def read_workbook(data: bytes, options: Options) -> Content:
    wanted = str(options["sheet"])[:200] if "sheet" in options else None
    if data.startswith(ZIP):
        with open_zip(data):  # For its checks.
            pass
    if not (output := _converter().convert(data, wanted)):
        raise Unreadable(
            "",
            "It is no workbook that can be read: it is damaged, has a password, or its cells lie too far apart. "
            "Save the sheet as CSV.",
        )
    check_size(len(output))
    first, _, text = output.partition(b"\n")
    chosen, *sheets = json.loads(first)
    if chosen is None:
        raise unsettled(
            "sheet", f"There is no sheet {shown(wanted or 'to be seen')}. {suggestion(wanted, sheets[:20])}"
        )
    others = f' of {shown(sheets)}. Give "sheet" to read another' if len(sheets) > 1 and wanted is None else ""
    return read_cells(plain_text(text, {}), ",", options, [f"Read the sheet {shown(chosen)}{others}."], [])
