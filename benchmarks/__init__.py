"""Run with `python -m benchmarks [peers] [types] [commands]` from the top of the checkout."""
