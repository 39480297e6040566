"""What `explain` says. A story is gathered as JSON, and told in sentences from that JSON alone."""
