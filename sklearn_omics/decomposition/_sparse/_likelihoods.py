"""Likelihoods other than the Gaussian. A further one implements `Likelihood`."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

_MAX_MARGIN = 30.0  # SDs; further out, a Gaussian tail underflows


class Likelihood(Protocol):
    """How a block's values depend on ``predictor = intercept + scores @ loadings``.

    Every array is elementwise. The predictor is scaled so that the prior of the
    loadings, which is stated for standardised features, suits it.
    """

    support: str  # the values that it allows, in words
    latent_variance: float  # of `draw_latent` around the predictor

    def allows(self, values: NDArray) -> NDArray:
        """Mark the values that it can give."""

    def link(self, mean: NDArray) -> NDArray:
        """Return the predictor that gives this mean."""

    def mean(self, predictor: NDArray) -> NDArray:
        """Return the expected value."""

    def log_probability(self, values: NDArray, predictor: NDArray) -> NDArray:
        """Return the log-likelihood."""

    def expansion(
        self, values: NDArray, predictor: NDArray
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Return the log-likelihood, its slope, and minus its second derivative."""

    def draw_latent(
        self, values: NDArray, predictor: NDArray, rng: np.random.Generator
    ) -> NDArray:
        """Draw the Gaussian variables behind the values, for the sampler."""


class Bernoulli:
    """Zeros and ones, with ``P(1) = Phi(1.8 predictor)``.

    The link is the probit, because a value is then the sign of a Gaussian variable,
    and the sampler of Gaussian blocks serves unchanged (Albert and Chib, 1993).
    """

    _SCALE = 1.8  # a standardised loading of 1 is about 3 on the scale of log odds
    support = "0 and 1"
    latent_variance = _SCALE**-2

    def allows(self, values: NDArray) -> NDArray:
        """Mark the zeros and ones."""
        return (values == 0) | (values == 1)

    def link(self, mean: NDArray) -> NDArray:
        """Return the predictor that gives this probability."""
        return ndtri(mean) / self._SCALE

    def mean(self, predictor: NDArray) -> NDArray:
        """Return the probability of a one."""
        return ndtr(self._SCALE * predictor)

    def log_probability(self, values: NDArray, predictor: NDArray) -> NDArray:
        """Return the log-likelihood."""
        return log_ndtr(self._signed_scale(values) * predictor)

    def expansion(
        self, values: NDArray, predictor: NDArray
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Return the log-likelihood, its slope, and minus its second derivative."""
        scale = self._signed_scale(values)
        margin = np.clip(scale * predictor, -_MAX_MARGIN, _MAX_MARGIN)
        chance = ndtr(margin)
        hazard = np.exp(-np.square(margin) / 2) / (np.sqrt(2 * np.pi) * chance)
        curvature = self._SCALE**2 * hazard * (hazard + margin)
        return np.log(chance), scale * hazard, curvature

    def draw_latent(
        self, values: NDArray, predictor: NDArray, rng: np.random.Generator
    ) -> NDArray:
        """Draw Gaussian variables that are positive where the value is one."""
        log_tail = self.log_probability(values, predictor)
        log_tail -= rng.standard_exponential(values.shape)
        return predictor - ndtri_exp(log_tail) / self._signed_scale(values)

    def _signed_scale(self, values: NDArray) -> NDArray:
        return self._SCALE * (2 * values - 1)


# By default, a block gets the first of these that allows all its values.
LIKELIHOODS: dict[str, Likelihood] = {"bernoulli": Bernoulli()}
