"""A script that turns the workbooks sent to it into CSV, until its connection closes.

calamine lays a sheet out in full, so two far-apart cells can ask for any amount of memory, and it aborts if it gets
none. It therefore runs apart, within limits. It is handed hostile files, so its answers are bytes, never pickles.
"""

import contextlib
import io
import resource
import signal
import sys
from multiprocessing.connection import Connection
from typing import Any

import orjson
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum


def _written(cell: object) -> bytes:
    if isinstance(cell, float):
        return orjson.dumps(cell).removesuffix(b".0")
    text = cell.value if isinstance(cell, CellError) else str(cell)
    return b'"%b"' % " ".join(text.split()).replace('"', '""').encode()


def _convert(data: bytes, wanted: str | None, max_bytes: int) -> bytearray:
    """The first line is JSON: the sheet's name, then every visible sheet's."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    chosen = None
    rows: list[list[Any]] = []
    for name in visible if wanted is None else [sheet.name for sheet in sheets if sheet.name == wanted]:
        found = book.get_sheet_by_name(name).to_python(skip_empty_area=False, preserve_errors=True)
        has_numbers = any(isinstance(cell, float | int) for row in found[:100] for cell in row)
        if has_numbers or len(found) > len(rows) or chosen is None:
            chosen, rows = name, found
        if has_numbers:
            break
    output = bytearray(orjson.dumps([chosen, *visible]) + b"\n")
    for row in rows:
        only_numbers = {*map(type, row)} == {float}
        output += (orjson.dumps(row)[1:-1] if only_numbers else b",".join(map(_written, row))) + b"\n"
        if len(output) > max_bytes:
            break
    return output


def main(descriptor: int, max_bytes: int, seconds: int) -> None:
    for limit, most in ((resource.RLIMIT_AS, 8 * max_bytes), (resource.RLIMIT_CORE, 0)):
        with contextlib.suppress(ValueError):  # A lower limit is already in force.
            resource.setrlimit(limit, (most, most))
    with Connection(descriptor) as connection:
        while True:
            wanted, _, data = connection.recv_bytes().partition(b"\n")
            signal.alarm(seconds)  # Ends this process, even if its parent has been killed meanwhile.
            output = _convert(data, orjson.loads(wanted), max_bytes)
            signal.alarm(0)
            connection.send_bytes(output)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
