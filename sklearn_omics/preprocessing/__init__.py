"""Transformers that prepare blocks and keep their names."""
