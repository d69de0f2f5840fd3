"""Splitters and evaluations that refit every step in every fold."""
