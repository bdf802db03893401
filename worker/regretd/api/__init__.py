"""The Python API. Import its names from `regretd` itself."""
