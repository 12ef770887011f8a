"""Writes lines, tables and records so that text from a store stays text."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, takewhile
from typing import Any

from inspector.model.text import csv_cell, markdown_text, printable
from inspector.system.streams import failure_of

FORMATS = ("table", "json", "jsonl", "csv", "markdown")
_ALIGNED_AT_ONCE = 2000


def say(*lines: str) -> None:
    for line in lines or [""]:
        print(printable(line))


def remark(line: str) -> None:
    """For people, where stdout may be for a program."""
    print(printable(line), file=sys.stderr)


def is_read() -> bool:
    """False once output has failed. Work that only makes more of it may then be left out."""
    return failure_of(sys.stdout) is None


def table_lines(
    headers: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()
) -> Iterator[str]:
    """The header and a line for each row. Columns named in `right` are aligned to the right."""
    from tabulate import tabulate

    remaining, first = iter(rows), True
    alignment = ["right" if header in right else "left" for header in headers]
    while page := list(islice(remaining, _ALIGNED_AT_ONCE)):
        cells = [["" if cell is None else printable(str(cell)) for cell in row] for row in page]
        text = tabulate(cells, headers, "plain", disable_numparse=True, colalign=alignment)
        yield from (line.rstrip() for line in text.split("\n")[0 if first else 1 :])
        first = False


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()
) -> None:
    for line in table_lines(headers, rows, right):
        print(line)


def print_records(
    output: str,
    columns: Sequence[str],
    records: Iterable[Mapping[str, Any]],
    document: Mapping[str, Any],
    name: str,
) -> None:
    """In any format but `table`. For `json` the records go under `name`, last in `document`."""
    records = takewhile(lambda _: is_read(), records)
    if output == "json":
        sys.stdout.write(json.dumps({**document, name: []})[:-2])
        for place, record in enumerate(records):
            sys.stdout.write(("," if place else "") + "\n " + json.dumps(record))
        print("]}")
    elif output == "jsonl":
        for record in records:
            print(json.dumps(record))
    elif output == "csv":
        import csv

        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([csv_cell(_cell(record[c])) for c in columns] for record in records)
    else:
        print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
        for record in records:
            print(f"| {' | '.join(markdown_text(_cell(record[c])) for c in columns)} |")


def _cell(value: object) -> str:
    return "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
