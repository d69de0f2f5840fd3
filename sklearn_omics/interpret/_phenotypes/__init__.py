"""Components against a clinical table."""
