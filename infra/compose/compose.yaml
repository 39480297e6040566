# A processor and a viewer, with Kafka and all that shows their work, for one person's machine.
# Nothing asks for a password, so every port is on loopback. See docs/deploying.md.
name: podledger

services:
  podledger:
    build: {context: ../.., dockerfile: infra/Dockerfile}
    command: [run, --kafka=kafka:19092, --role=processor, --role=viewer, --listen=0.0.0.0:8080]
    environment:
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
      OTEL_METRIC_EXPORT_INTERVAL: "10000"
      PODLEDGER_DASHBOARD_TRACE_URL: http://localhost:16686/trace/{trace_id}
      PODLEDGER_LISTEN_HOSTS: "[localhost]"
    read_only: true
    cap_drop: [ALL]
    restart: on-failure
    depends_on:
      kafka: {condition: service_healthy}
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["state:/var/lib/podledger"]

  kafka:
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      retries: 10
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]

  collector:
    image: otel/opentelemetry-collector:0.165.0
    command: [--config=/etc/collector.yaml]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    volumes: ["./collector.yaml:/etc/collector.yaml:ro"]

  jaeger:
    image: jaegertracing/jaeger:2.10.0
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --web.enable-otlp-receiver]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ../chart/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/podledger/grafana.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-sources.yaml:/etc/grafana/provisioning/datasources/podledger.yaml:ro
      - ../chart/files/grafana.json:/etc/podledger/grafana.json:ro

volumes:
  state:
  kafka:
