"""Tables, checks and numerical helpers that every subpackage shares."""
