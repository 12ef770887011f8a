import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from inspector.system.timeouts import HungReadError, call_with_timeout, chunks_of, read_with_timeout
from tests.support.cli import until


def test_a_caller_keeps_its_thread_until_it_hangs_and_none_outlives_the_caller(monkeypatch):
    monkeypatch.setenv("CACHE_INSPECTOR_TIMEOUT", "0.01")
    used, stuck = [], threading.Event()

    def caller():
        used.append(call_with_timeout(threading.current_thread, lambda: True))
        used.append(call_with_timeout(threading.current_thread, lambda: True))
        with pytest.raises(HungReadError):
            call_with_timeout(stuck.wait, lambda: False)
        used.append(call_with_timeout(threading.current_thread, lambda: True))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(caller).result()
    stuck.set()

    assert used[0] is used[1] is not used[2]
    until(lambda: not any(thread.is_alive() for thread in used))


def test_work_that_shows_progress_may_outlast_the_timeout(monkeypatch):
    monkeypatch.setenv("CACHE_INSPECTOR_TIMEOUT", "0.01")
    polled = threading.Event()

    assert call_with_timeout(polled.wait, lambda: polled.set() or True)


def test_a_hung_stream_is_given_up_and_later_closed_by_the_thread_that_read_it(monkeypatch):
    monkeypatch.setenv("CACHE_INSPECTOR_TIMEOUT", "0.01")
    threads, hanging, stuck = [], threading.Event(), threading.Event()

    def source():
        threads.append(threading.current_thread())
        try:
            yield b"first"
            hanging.set()
            stuck.wait()
            yield b"late"
        finally:
            threads.append(threading.current_thread())

    chunks = read_with_timeout(source(), lambda: not hanging.is_set())
    assert next(chunks) == b"first"
    with pytest.raises(HungReadError, match=r"gave nothing for 0\.01 seconds"):
        next(chunks)
    stuck.set()

    until(lambda: len(threads) == 2)
    assert threads[0] is threads[1] is not threading.current_thread()


def test_the_error_of_a_stream_comes_after_the_chunks_before_it():
    def source():
        yield from (b"a", b"", b"b")
        raise OSError("cut")

    received = []
    with pytest.raises(OSError, match="cut"):
        received.extend(read_with_timeout(source()))

    assert received == [b"a", b"", b"b"]


def test_a_file_is_read_whole_where_reads_cannot_be_made_without_waiting(tmp_path, monkeypatch):
    monkeypatch.setattr("inspector.system.timeouts._NOWAIT", 0)
    data = bytes(range(251)) * 10_000
    (tmp_path / "file").write_bytes(data)

    with open(tmp_path / "file", "rb") as file:
        assert b"".join(chunks_of(file.fileno())) == data
