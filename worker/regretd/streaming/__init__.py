"""The worker: its loop, the life of a partition, and the adapter to Kafka."""
