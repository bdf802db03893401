"""The page that answers "would this have helped?". Only `page` and `plots` need the `report` extra."""
