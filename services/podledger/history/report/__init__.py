"""From decisions to what people read."""
