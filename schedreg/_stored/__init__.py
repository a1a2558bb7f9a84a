"""Schedules on disk: records, locks and arrays, and safe writing."""
