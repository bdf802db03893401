"""The rules: numbers in, numbers out. Nothing here knows of JSON, Kafka or a clock."""
