import threading
from concurrent.futures import ThreadPoolExecutor

from inspector.system.timeouts import run_aside
from tests.support.cli import until


def test_a_caller_keeps_its_thread_until_it_hangs_and_none_outlives_the_caller():
    used, stuck = [], threading.Event()

    def note():
        used.append(threading.current_thread())

    def caller():
        assert run_aside(note).wait(10)
        assert run_aside(note).wait(10)
        run_aside(stuck.wait)
        assert run_aside(note).wait(10)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(caller).result()
    stuck.set()

    assert used[0] is used[1] is not used[2]
    until(lambda: not any(thread.is_alive() for thread in used))
