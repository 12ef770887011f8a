import base64
import hashlib

from hypothesis import given
from hypothesis import strategies as st

from inspector.stores.common.listed_files import path_under
from inspector.stores.manifest import manifest_entries
from inspector.stores.manifest.fast_path import plain_wheel_rows
from tests.support.scenes import put

NAME_PARTS = [*"ab/.#;=()*-", " b", "../", "%%%%", "ab" * 16, "SHA256", ": ", "stdin"]
HASH = st.binary(max_size=4).map(
    lambda raw: base64.urlsafe_b64encode(hashlib.sha256(raw).digest()).decode().rstrip("=")
)
ROW = st.tuples(
    st.sampled_from(["{name},sha256={hash},{size}"] * 5 + ["{name},,", "{name},sha256={hash},"]),
    st.lists(st.sampled_from(NAME_PARTS), max_size=4).map("".join),
    HASH,
    st.integers(0, 10**18),
)


@given(st.lists(ROW, min_size=1, max_size=5), st.sampled_from(["\n", "\r\n"]))
def test_a_record_that_the_shortcut_accepts_reads_the_same_without_it(tmp_path, rows, end):
    base, record = str(tmp_path), str(tmp_path / "a-1.dist-info/RECORD")
    lines = [
        row.format(name=f"{name}{number}.py", hash=digits, size=size) + end
        for number, (row, name, digits, size) in enumerate(rows)
    ]
    put(record, "".join(lines))

    if quickly := plain_wheel_rows(record):
        slowly = manifest_entries(record, base)
        assert [(name, path_under(base, name), *rest) for name, *rest in quickly] == [
            (entry.key, entry.path, entry.recorded, entry.size, entry.raw) for entry in slowly
        ]
