"""What travels on the bus: views, events, commands, decisions and policy."""
