"""Route requests among three simulated models. Start `regretd broker` and `regretd run` first.

Usage: python route_models.py [BROKERS [NAME]]
"""

import contextlib
import random
import sys
import time
from collections import Counter

import regretd

ACCURACY = {"small": 0.4, "large": 0.85, "flaky": 0.9}
luck = random.Random(0)


def call(model):
    """Whether the model answered well. The flaky one is the most accurate, when it answers at all."""
    time.sleep(0.002)
    if model == "flaky" and luck.random() < 0.5:
        raise TimeoutError
    return luck.random() < ACCURACY[model]


served = []
with regretd.Client(**dict(zip(("brokers", "name"), sys.argv[1:], strict=False))) as client:
    client.wait_until_current(timeout_s=30)  # Optional: until then, it would draw evenly.
    for _ in range(2000):
        # If the call raises, the choice reports a failure by itself.
        with contextlib.suppress(TimeoutError), client.choose("answers", list(ACCURACY)) as choice:
            served.append(choice.expert)
            choice.report(0 if call(choice.expert) else 1)

print("The last 500 requests went to:", dict(Counter(served[-500:]).most_common()))
print("Losses that could not be sent:", client.unsent)
