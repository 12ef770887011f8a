"""Works out from a sample which table of a SQLite database is the index."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec.structs import replace

from inspector.model.digest import UNKNOWN, algorithm_named
from inspector.model.step import SQLITE
from inspector.stores.base import StoreOptions
from inspector.stores.index.readers.sqlite_table import Table
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.fields import QUALIFIED, UNFILLED, Fields, listing
from inspector.stores.index.schema.layout import Layout
from inspector.stores.index.schema.roles import no_hash_in
from inspector.stores.index.survey import Survey, choose_holder, no_such_records
from inspector.stores.index.text import Damage

_BODY_NAME = re.compile(r"(?:file|response|raw)?(?:body|contents?|data|blob|bytes|payload|value)")
# These begin a pickle, a zlib stream and a zstd frame.
_PACKED = (b"\x80\x03", b"\x80\x04", b"\x80\x05", b"x\x9c", b"x\xda", b"x\x01", b"(\xb5/\xfd")


def survey_database(
    path: str, tables: dict[str, Table], damage: Damage, options: StoreOptions
) -> Survey:
    names = _tables_with_hashes(path, tables, options)
    if not names:
        if damage.cause or not tables:
            return Survey(path, options, Layout(SQLITE), "SQLite", damage=damage)
        names = list(tables)
        if len(names) > 1 or not _is_empty_map(tables[names[0]]):
            raise no_hash_in(path, f" in its tables ({listing(names, 8)})")
    chosen, others = choose_holder(path, names)
    table = tables[names[chosen]]
    layout, sample = table.layout, table.sample
    if _is_empty_map(table):
        return Survey(path, options, Layout(SQLITE, layout.trail), "SQLite")
    declared = _declared_algorithm(other for other in tables.values() if other is not table)
    if body := _body_column(table, options):
        place = layout.columns.index(body)
        layout = replace(layout, body=body)
        sample = [[*row[:place], None, *row[place + 1 :]] for row in sample]
    return Survey(path, options, layout, "SQLite", sample, declared, others=others)


def _tables_with_hashes(path: str, tables: dict[str, Table], options: StoreOptions) -> list[str]:
    if asked := options.fields.get("records"):
        named = [name for name in tables if name.lower() == asked.lower()]
        if tables and not named:
            raise no_such_records(path, asked, list(tables))
        return named
    fields = {name: Fields.of(table.sample, table.layout) for name, table in tables.items()}
    hash_name = options.fields.get("hash")
    if hash_name and (found := [name for name in tables if fields[name].called(hash_name)]):
        return found
    hashes = {name: fields[name].likeliest_hashes() for name in tables}
    sureness = {name: found[0].sureness or 0 for name, found in hashes.items() if found}
    # Hashes that are known by their name come first, and a column that is still empty last.
    ranks = {name: (each > QUALIFIED, each == UNFILLED) for name, each in sureness.items()}
    # A table that was emptied stays the index, rather than its history taking its place.
    main = {name: rank for name, rank in ranks.items() if not field_names.is_side_list(name)}
    best = min((main or ranks).values(), default=None)
    found = [name for name, rank in ranks.items() if rank == best or (main and name not in main)]
    return found or (list(tables)[:1] if hash_name else [])


def _body_column(table: Table, options: StoreOptions) -> str:
    """The column that holds the cached bytes themselves, as they were hashed, if one does."""
    fields = Fields.of(table.sample, table.layout)
    hashes = fields.called(options.fields.get("hash", "")) or fields.likeliest_hashes()
    taken = {each.route[0] for each in hashes}
    for place, column in enumerate(table.layout.columns):
        cells = [row[place] for row in table.sample if isinstance(row[place], bytes)]
        if (
            table.has_rowid
            and place not in taken
            and column not in table.layout.primary_key
            and _BODY_NAME.fullmatch(field_names.squash(column))
            and not all(cell.startswith(_PACKED) for cell in cells)
        ):
            return column
    return ""


def _is_empty_map(table: Table) -> bool:
    """A key/value table shows its hashes only once it has rows."""
    squashed = [field_names.squash(column) for column in table.layout.columns]
    return (
        not table.sample
        and any(field_names.rank("key", column) is not None for column in squashed)
        and any(field_names.is_neutral((column,)) for column in squashed)
        and all(field_names.hash_qualifier((column,)) is None for column in squashed)
    )


def _declared_algorithm(tables: Iterable[Table]) -> str:
    """A table of settings may name the algorithm, in a row such as ("algorithm", "sha256")."""
    for row in (row for table in tables for row in table.sample):
        match row:
            case [str(name), str(value)] if field_names.names_an_algorithm_field(name):
                return algorithm_named(value) or UNKNOWN
    return UNKNOWN
