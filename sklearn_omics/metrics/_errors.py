"""The error of a metric that has nothing to compare."""


class UndefinedMetricError(ValueError):
    """The patients hold no pair, or no case or control, for the metric to compare.

    Catch it to skip a fold or a resample that is too small for the metric.

    Examples
    --------
    >>> from sklearn_omics.metrics import UndefinedMetricError, concordance_index
    >>> try:
    ...     concordance_index([(True, 2)], [0.9])
    ... except UndefinedMetricError:
    ...     print("One patient makes no pair.")
    One patient makes no pair.
    """
