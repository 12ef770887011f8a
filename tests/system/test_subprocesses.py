import os
import signal

import psutil
import pytest

from inspector.system.subprocesses import Child
from tests.support.cli import until


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("then", ["wait", "exit"])
def test_a_child_ends_with_what_it_started(then):
    with Child(["sh", "-c", f"sleep 60 & echo $!; {then}"]) as child:
        helper = psutil.Process(int(child.stdout.readline()))

    assert child.returncode is not None
    until(lambda: has_ended(helper))


@pytest.mark.parametrize(("grace", "number"), [(0, signal.SIGKILL), (30, signal.SIGTERM)])
def test_only_a_child_with_grace_is_asked_to_end(grace, number):
    with Child(["sleep", "60"], grace=grace) as child:
        assert child.exit_code(0) is None

    assert child.returncode == -number


def test_a_child_may_stay_in_our_group():
    with Child(["sleep", "60"], own_group=False) as child:
        assert os.getpgid(child.pid) == os.getpgrp()

    assert child.returncode == -signal.SIGKILL


def test_both_pipes_are_read_to_their_ends():
    with Child(["sh", "-c", "echo out; echo err >&2"]) as child:
        received = {child.stdout: b"", child.stderr: b""}
        while child.open_pipes:
            for pipe, chunk in child.read(30).items():
                received[pipe] += chunk

    assert list(received.values()) == [b"out\n", b"err\n"]
