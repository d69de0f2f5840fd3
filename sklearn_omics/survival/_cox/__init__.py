"""The Cox model: risk sets, solver, inference and estimators."""
