"""The kinds of schedule, an object each."""
