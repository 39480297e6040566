"""The log between the roles: one interface, on SQLite or on Kafka."""
