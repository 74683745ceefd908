"""The adapter for confluent-kafka, the default client."""
