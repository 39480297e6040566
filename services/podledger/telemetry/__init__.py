"""Traces and metrics. The OpenTelemetry SDK is imported only when something asks for them."""
