"""Measuring schedules with the user's own sampler, and fitting one to it."""
