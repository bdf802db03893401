"""How well routers learn."""
