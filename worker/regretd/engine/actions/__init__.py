"""One module for each sort of event. A handler checks all that it can, and only then changes the workbench."""
