"""Measurements of speed and memory. Each is a command: `python -m benchmarks.NAME`."""
