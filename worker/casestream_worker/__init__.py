"""The casestream service: Kafka in, decisions out."""
