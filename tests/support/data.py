"""Real data that may not be kept in this repository."""

import os
from pathlib import Path

import pytest


def shared_table(name):
    if "REGRETD_TEST_DATA" not in os.environ:
        pytest.skip(f"{name} may not be distributed here; set REGRETD_TEST_DATA to a folder that holds it")
    return Path(os.environ["REGRETD_TEST_DATA"]) / name
