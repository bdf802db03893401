"""`python -m regretd.compile` fills numba's cache, so that no later start has to wait for the compiler."""

from regretd.api.mirror import Mirror
from regretd.streaming.warming import warm_up

if __name__ == "__main__":
    warm_up()
    Mirror()
