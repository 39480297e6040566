"""What the engine lends to every decider: tables, facts, timers and an outbox."""
