"""Real servers on loopback, a stand-in kubelet, builders and waits, for tests and the demo."""
