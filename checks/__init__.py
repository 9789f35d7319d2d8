"""Robustness checks that run for too long to be tests. Start one as `python -m checks.NAME`."""
