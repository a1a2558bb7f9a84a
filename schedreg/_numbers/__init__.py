"""Arithmetic that knows no config: distributions, tables of betas, columns and the stepper."""
