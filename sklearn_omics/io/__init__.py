"""Readers for the files that public archives publish."""
