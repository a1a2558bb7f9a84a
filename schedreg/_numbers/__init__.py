"""The kinds of schedule, their rules, and rounding."""
