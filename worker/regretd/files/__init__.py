"""Events from files, replayed without a broker, and the report on them."""
