"""The parts of the routing rule `adaptive`."""
