"""Selectors and score functions that accept missing values."""
