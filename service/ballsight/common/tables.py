"""Reads a CSV of numbers, as people and spreadsheets save it."""

import csv
import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ballsight.common.errors import InputError
from ballsight.common.files import read_text

MAX_TABLE_BYTES = 50_000_000
_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def read_table(
    path: Path,
    columns: Sequence[str],
    may_be_blank: Collection[str] = (),
    words: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """Rows by column name, with NaN for a blank. `line` is each row's number in the file.

    `optional` numbers, and `words`, which are given in lower case, may have no column at all.
    """
    lines = read_text(path, "table", MAX_TABLE_BYTES).rstrip().splitlines()
    if any(len(text) > csv.field_size_limit() for text in lines):
        raise InputError(f"{path} has a line too long for a table: check the path")
    for start, delimiter in ((start, mark) for start in range(min(10, len(lines))) for mark in ",;\t"):
        header = [
            name.strip().lower()
            for name in next(csv.reader([lines[start]], delimiter=delimiter, skipinitialspace=True), [])
        ]
        if all(header.count(name) == 1 for name in columns) and all(
            header.count(name) < 2 for name in (*words, *optional)
        ):
            break
    else:
        raise InputError(f"{path} has no header with the columns {', '.join(columns)}, each once: add one")
    rows = []
    for line, cells in _records(path, lines, start + 1, delimiter):
        if not any(cells):
            continue
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}: more cells than the header has; write decimals with a point")
        named, row = dict(zip(header, cells, strict=False)), dict[str, Any](line=line)
        row |= {column: named.get(column, "").lower() for column in words}
        for column in (*columns, *optional):
            cell = named.get(column, "")
            try:
                row[column] = float(_WORDS.get(cell.lower(), cell if delimiter == "," else cell.replace(",", ".")))
            except ValueError:
                row[column] = math.nan
            if not math.isfinite(row[column]) and (cell or column not in (*may_be_blank, *optional)):
                raise InputError(f"{path}, line {line}: {column} is {cell!r:.60}; write a number")
        rows.append(row)
    if not rows:
        raise InputError(f"{path} has no rows under its header: add some")
    return rows


def _records(path: Path, lines: Sequence[str], first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """A quoted cell may span lines. Only such a row is read strictly, so that a stray quote cannot swallow others."""
    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    reader, line = read(text + "\n" for text in lines[first:]), first + 1
    try:
        for cells in reader:
            if (last := first + reader.line_num) > line:
                next(read(lines[line - 1 : last], strict=True))
            yield line, [cell.strip() for cell in cells]
            line = last + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quote does not close at the end of its cell; correct it") from error
