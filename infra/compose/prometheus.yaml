# The collector pushes the metrics, so nothing is scraped.
global:
  evaluation_interval: 30s
rule_files: [alerts.yaml]
