"""`regretd serve`: the Client behind HTTP."""
