"""Circular binary segmentation of copy number."""
