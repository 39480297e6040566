"""From files to records: finds out by content which form a log has."""
