"""The spike-and-slab prior, shared by the variational solver and the sampler."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, digamma, gammaln

# The priors are stated for standardised features. The first two are weaker than those
# of Lucas and others, which deny real factors their many small loadings.
RATE_PRIOR = (0.2, 20.0)  # Beta, on the share of features eligible for a factor
SLAB_PRIOR = (2.0, 0.1)  # inverse gamma, on the variance of a non-zero loading
NOISE_SHAPE = 5.0  # inverse gamma, on a feature's noise variance
INCLUDED_IF_ELIGIBLE = 0.9


def noise_prior_scale(noise: NDArray) -> float:
    """Return the prior's likeliest scale for these noise variances.

    A fixed scale that suits real genes rewards explaining away pure noise, and with
    few samples that invents factors.
    """
    return max(NOISE_SHAPE / float(np.mean(1 / noise)), 0.01)


@dataclass(frozen=True)
class Sparsity:
    """Variational posterior of each factor's inclusion rate and slab variance.

    Every field has one entry a factor.
    """

    log_included: NDArray  # expected log prior weight of the slab
    log_excluded: NDArray  # and of the spike
    slab_precision: NDArray
    log_slab_variance: NDArray
    divergence: NDArray  # from the prior

    @classmethod
    def from_counts(
        cls, n_members: NDArray, sum_of_squares: NDArray, n_features: int
    ) -> Self:
        """Return the best posterior for loadings with these expected sums."""
        rate_a, rate_b = RATE_PRIOR
        log_total = digamma(rate_a + rate_b + n_features)
        # The eligible but excluded features depend on the rate, and it on them.
        n_eligible = np.minimum(n_members / INCLUDED_IF_ELIGIBLE, n_features)
        for _ in range(3):
            passed_over = (1 - INCLUDED_IF_ELIGIBLE) * np.exp(
                digamma(rate_a + n_eligible) - digamma(rate_b + n_features - n_eligible)
            )
            share = passed_over / (1 + passed_over)
            n_eligible = n_members + (n_features - n_members) * share
        a, b = rate_a + n_eligible, rate_b + n_features - n_eligible
        log_rate, log_rest = digamma(a) - log_total, digamma(b) - log_total
        rate_divergence = (
            betaln(rate_a, rate_b)
            - betaln(a, b)
            + (a - rate_a) * log_rate
            + (b - rate_b) * log_rest
        )

        prior_shape, prior_scale = SLAB_PRIOR
        shape, scale = prior_shape + n_members / 2, prior_scale + sum_of_squares / 2
        slab_divergence = (
            (shape - prior_shape) * digamma(shape)
            - gammaln(shape)
            + gammaln(prior_shape)
            + prior_shape * np.log(scale / prior_scale)
            + shape * (prior_scale / scale - 1)
        )
        return cls(
            log_included=np.log(INCLUDED_IF_ELIGIBLE) + log_rate,
            log_excluded=np.logaddexp(
                log_rest, np.log(1 - INCLUDED_IF_ELIGIBLE) + log_rate
            ),
            slab_precision=shape / scale,
            log_slab_variance=np.log(scale) - digamma(shape),
            divergence=rate_divergence + slab_divergence,
        )

    @classmethod
    def draw(cls, loadings: NDArray, rng: np.random.Generator) -> Self:
        """Draw each factor's rate and slab variance, given its loadings."""
        n_members, n_features = np.count_nonzero(loadings, axis=1), loadings.shape[1]
        rate = np.empty(len(loadings))
        # The rate is a mixture of Betas, over the number of eligible non-members.
        for factor, count in enumerate(n_members):
            passed_over = np.arange(n_features - count + 1)
            a = RATE_PRIOR[0] + count + passed_over
            b = RATE_PRIOR[1] + n_features - count - passed_over
            ratios = (1 - INCLUDED_IF_ELIGIBLE) * passed_over[:0:-1] / passed_over[1:]
            log_weights = np.append(0, np.log(ratios * a[:-1] / b[1:]).cumsum())
            weights = np.exp(np.maximum(log_weights - log_weights.max(), -50)).cumsum()
            drawn = weights.searchsorted(rng.random() * weights[-1])
            rate[factor] = max(rng.beta(a[drawn], b[drawn]), 1e-30)
        shape, scale = SLAB_PRIOR
        precision = rng.gamma(shape + n_members / 2)
        precision /= scale + np.vecdot(loadings, loadings) / 2
        included = INCLUDED_IF_ELIGIBLE * rate
        return cls(
            np.log(included),
            np.log1p(-included),
            precision,
            -np.log(precision),
            0 * rate,
        )

    @property
    def log_odds(self) -> NDArray:
        """Prior log odds of inclusion, with the slab's normalising constant."""
        return self.log_included - self.log_excluded - self.log_slab_variance / 2
