"""A seeded closed loop: the real engine and deciders over a modelled cluster."""
