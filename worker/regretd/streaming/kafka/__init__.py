"""The adapter to kafka-python. Its quirks go no further than this package."""
