"""How two schedules, or a lock and its file, differ."""
