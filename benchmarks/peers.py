"""Peers that several benchmarks run."""

import contextlib
import io

import numpy as np


def run_mofa(views, likelihoods, n_factors, n_iter=1000, *, sparse_factors=False):
    """Train mofapy2, with spike-and-slab weights and its fast test of convergence."""
    from mofapy2.run.entry_point import entry_point

    with contextlib.redirect_stdout(io.StringIO()):
        run = entry_point()
        run.set_data_options(center_groups=True)
        run.set_data_matrix([[np.array(view, float)] for view in views], likelihoods)
        run.set_model_options(
            factors=n_factors, spikeslab_weights=True, spikeslab_factors=sparse_factors
        )
        run.set_train_options(iter=n_iter, convergence_mode="fast", seed=0, quiet=True)
        run.build()
        run.run()
    return run


def mofa(values, n_factors, n_iter=1000, *, sparse_factors=False):
    """Fit mofapy2 to one view; return its factors, weights, inclusion and noise."""
    run = run_mofa(
        [values], ["gaussian"], n_factors, n_iter, sparse_factors=sparse_factors
    )
    nodes = run.model.getExpectations()
    weights = nodes["W"][0]
    return nodes["Z"]["E"], weights["E"].T, weights["EB"].T, 1 / nodes["Tau"][0]["E"][0]
