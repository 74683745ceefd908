"""Real Apache Kafka and Redis for tests and benchmarks, on loopback and without root."""
