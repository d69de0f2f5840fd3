"""Multiple factor analysis: solver, estimator and its tables."""
