import pytest

from inspector.origins import breaker
from inspector.origins.base import OriginError, OriginUnreachableError

DOWN = OriginUnreachableError("It is down.", retryable=True)
SILENT = OriginError("It did not answer.", retryable=True)


class Host:
    def __init__(self):
        self.now, self.breaker = 100.0, breaker.Breaker("host")

    def fail(self, addresses, error, every=1.0):
        for address in addresses:
            self.now += every
            self.breaker.failed(address, error)

    def admits(self):
        try:
            self.breaker.admit()
        except OriginUnreachableError:
            return False
        return True


@pytest.fixture
def host(monkeypatch):
    host = Host()
    monkeypatch.setattr(breaker, "monotonic", lambda: host.now)
    return host


def test_many_threads_failing_at_one_instant_do_not_open_it(host):
    host.fail(map(str, range(32)), DOWN, every=0)
    assert host.admits()


def test_one_bad_object_does_not_open_it_but_many_do(host):
    host.fail("a" * 50, SILENT)
    assert host.admits()
    host.fail("bcdefgh", SILENT)
    assert not host.admits()


def test_an_answer_between_failures_keeps_it_closed(host):
    host.fail("ab", DOWN)
    host.breaker.answered()
    host.fail("cd", DOWN)
    assert host.admits()


def test_after_a_rest_one_request_probes_and_decides_for_all(host):
    host.fail("abc", DOWN)
    assert not host.admits()
    host.now += breaker.REST
    assert host.admits()
    host.now += breaker.PROBE_WAIT
    assert not host.admits()
    host.fail("d", DOWN)
    assert not host.admits()
    host.now += breaker.REST
    assert host.admits()
    host.breaker.answered()
    assert [host.admits(), host.admits()] == [True, True]
