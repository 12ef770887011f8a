"""Fuzzes one parser: `python -m tests.fuzz HARNESS FOLDER [SECONDS]`. Needs `pip install atheris`.

A harness has `seeds()`, and `exercise(data, scratch)`, which raises where a promise is broken.
The run goes on after a finding, and keeps the first input of each kind in FOLDER/findings.
"""

import importlib
import random
import signal
import sys
import traceback
from pathlib import Path

import atheris

CPU_SECONDS = 3
PUMPED_BYTES, PUMPED_SHARE = 60_000, 0.003


def pumped(data):
    """With a short piece repeated very often, which is what makes a regex blow up."""
    at = random.randrange(len(data))
    piece = data[at : at + random.randint(1, 6)]
    return data[:at] + piece * (PUMPED_BYTES // len(piece)) + data[at:]


def give_up(*_):
    raise RuntimeError(f"one input took over {CPU_SECONDS} s")


def kind_of(error):
    """Its type and place, and those of the errors that led to it."""
    *_, last = (
        each for each in traceback.extract_tb(error.__traceback__) if each.name != "give_up"
    )
    kind = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
    return f"{kind}+{kind_of(error.__context__)}" if error.__context__ else kind


def fuzz(name, folder, seconds):
    harness = importlib.import_module(f"tests.fuzz.{name}")
    corpus, findings, scratch = (folder / part for part in ("corpus", "findings", "scratch"))
    for part in (corpus, findings, scratch):
        part.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(harness.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
        harness.exercise(seed, scratch)  # so that lazy imports are not timed

    def one(data):
        if data and random.random() < PUMPED_SHARE:
            data = pumped(data)
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
        try:
            harness.exercise(data, scratch)
        except Exception as error:
            kept = findings / kind_of(error)
            if not kept.exists():
                kept.write_bytes(data)
                kept.with_suffix(".txt").write_text(traceback.format_exc(), errors="replace")
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    signal.signal(signal.SIGVTALRM, give_up)
    flags = {
        "max_total_time": seconds,
        "max_len": 4096,
        "entropic_scale_per_exec_time": 1,
        "timeout": 30,
        "rss_limit_mb": 1024,
        "print_final_stats": 1,
        "artifact_prefix": f"{findings}/",
    }
    words = [f"-{flag}={value}" for flag, value in flags.items()]
    atheris.Setup([name, str(corpus), *words], one)
    atheris.Fuzz()


if __name__ == "__main__":
    with atheris.instrument_imports(include=["inspector"]):
        fuzz(sys.argv[1], Path(sys.argv[2]).absolute(), sys.argv[3] if sys.argv[3:] else 150)
