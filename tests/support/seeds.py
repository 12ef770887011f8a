"""Where tests get their chance from: the same on every run, unless the profile is `long`."""

import os
import random

from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

_USUAL_EXAMPLES, _LONGER = 100, 30


def register_profiles():
    seeded = settings(
        settings.get_profile("default"),
        max_examples=_USUAL_EXAMPLES,
        derandomize=True,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
    )
    longer = settings(
        seeded, max_examples=_USUAL_EXAMPLES * _LONGER, derandomize=False, print_blob=True
    )
    settings.register_profile("seeded", seeded)
    settings.register_profile("long", longer)
    settings.load_profile("seeded")


def ignore_imported_constants():
    """Hypothesis draws constants from every module imported so far, which test order decides."""
    providers.is_local_module_file = lambda _: False


def examples(number):
    """Settings for so many examples in a seeded run, and more in a long one."""
    return settings(max_examples=number * settings().max_examples // _USUAL_EXAMPLES)


def dice(name):
    """A generator for a test that tries moments or mutations. A failed test shows its seed."""
    if settings().derandomize:
        return random.Random(name)
    seed = os.environ.get("DICE_SEED") or os.urandom(4).hex()
    print(f"To repeat this run, set DICE_SEED={seed}")
    return random.Random(f"{seed} {name}")
