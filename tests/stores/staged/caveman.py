"""caveman's recovery store."""

from functools import partial

from tests.support.recovery import add_object, make_store, overwrite, rows, sql, text
from tests.support.recovery_engine import handle_of
from tests.support.scenes import flipped, put
from tests.support.staged import Staged

A, B = text("a"), text("b")


def stage_caveman_recovery(folder):
    path = make_store(folder, [A, B])
    put(folder / "saved/any name.log", A)
    damage = partial(overwrite, path, handle_of(A), flipped(A))
    return Staged(
        "caveman", path, handle_of(A), damage, folder / "saved", contents=partial(rows, path)
    )


def stage_caveman_typed_object(folder):
    path = make_store(folder, [A])
    add_object(path, "chosen by its caller", A)
    damage = partial(sql, path, "update typed_objects set data = ?", flipped(A))
    return Staged("caveman", path, "chosen by its caller", damage, contents=partial(rows, path))
