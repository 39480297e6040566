"""The bus on Apache Kafka. Importing this package, or its settings, loads no Kafka client."""
