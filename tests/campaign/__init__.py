"""Faults against real workers on a real cluster: `python -m tests.campaign`."""
