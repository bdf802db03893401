"""What users send, read and store, as pydantic models."""
