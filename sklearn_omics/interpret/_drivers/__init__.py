"""Whether a component sits in one region, follows copy number and recurs."""
