"""One suite over every p-value, interval and share of variance that we return.

``nulls.py`` draws studies in which there is nothing to find, ``judges.py`` says what a
statistic must do on them, and each ``cases_TOPIC.py`` pairs the two in its ``CASES``.
pytest runs a few draws of every case. ``python -m benchmarks.calibration`` runs all.
"""
