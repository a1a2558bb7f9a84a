"""Run with `python -m benchmarks [PART ...]` from the top of the checkout."""
