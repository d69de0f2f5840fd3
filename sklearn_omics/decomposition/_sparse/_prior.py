"""The spike-and-slab prior, shared by the variational solver and the sampler.

Every factor has its own inclusion rate and slab variance in every block::

    loading ~ (1 - 0.9 rate) spike + 0.9 rate Normal(0, slab variance)
    rate ~ Beta(0.2, 20)        slab variance ~ InverseGamma(2, 0.1)

With one rate for all blocks, a wide block would lend its rate to a narrow one, whose
noise would then pass for members.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, digamma, gammaln

from sklearn_omics.decomposition._sparse._data import Data

# The priors are stated for standardised features. The first two are weaker than those
# of Lucas and others, which deny real factors their many small loadings.
RATE_PRIOR = (0.2, 20.0)  # Beta, on the share of features eligible for a factor
SLAB_PRIOR = (2.0, 0.1)  # inverse gamma, on the variance of a non-zero loading
NOISE_SHAPE = 5.0  # inverse gamma, on a feature's noise variance
INCLUDED_IF_ELIGIBLE = 0.9
# Among several blocks, the prior on the rate has the weight of one feature in so many.
_FEATURES_PER_PRIOR_COUNT = 50


def rate_prior(widths: NDArray) -> tuple[float, NDArray]:
    """Return the Beta prior of each block's rate.

    A factor may well have half of a narrow block, so there the prior is flatter.
    """
    a, b = RATE_PRIOR
    if len(widths) == 1:
        return a, np.array([b])
    return a, np.minimum(np.maximum(widths / _FEATURES_PER_PRIOR_COUNT, 1), b)


def noise_prior_scale(data: Data, noise: NDArray) -> NDArray:
    """Return, for each feature, the prior's likeliest scale for its block's noise.

    A fixed scale that suits real genes rewards explaining away pure noise, and with
    few samples that invents factors.
    """
    total_precision = np.maximum(data.block_sums(1 / noise), 1e-30)
    scale = np.maximum(NOISE_SHAPE * data.sizes / total_precision, 0.01)
    return scale.repeat(data.sizes)


@dataclass(frozen=True)
class Sparsity:
    """The inclusion rates and slab variances, as their posterior or as one draw.

    Every field is factors by blocks.
    """

    log_included: NDArray  # expected log prior weight of the slab
    log_excluded: NDArray  # and of the spike
    slab_precision: NDArray
    log_slab_variance: NDArray
    divergence: NDArray  # from the prior

    @classmethod
    def from_counts(
        cls, n_members: NDArray, sum_of_squares: NDArray, widths: NDArray
    ) -> Self:
        """Return the best posterior for loadings with these expected sums."""
        prior_a, prior_b = rate_prior(widths)
        total = prior_a + prior_b + widths
        # The eligible but excluded features depend on the rate, and it on them.
        a = prior_a + np.minimum(n_members / INCLUDED_IF_ELIGIBLE, widths)
        for _ in range(3):
            odds = (1 - INCLUDED_IF_ELIGIBLE) * np.exp(digamma(a) - digamma(total - a))
            a = prior_a + (n_members + widths * odds) / (1 + odds)
        b = total - a
        log_rate = digamma(a) - digamma(total)
        log_rest = digamma(b) - digamma(total)
        rate_divergence = (
            betaln(prior_a, prior_b)
            - betaln(a, b)
            + (a - prior_a) * log_rate
            + (b - prior_b) * log_rest
        )

        prior_shape, prior_scale = SLAB_PRIOR
        shape = prior_shape + n_members / 2
        scale = prior_scale + sum_of_squares / 2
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
    def draw(cls, data: Data, loadings: NDArray, rng: np.random.Generator) -> Self:
        """Draw the rates and slab variances, given the loadings."""
        n_members = data.block_sums(loadings != 0).astype(int)
        prior_a, prior_b = rate_prior(data.widths)
        rate = np.empty(n_members.shape)
        for (factor, block), count in np.ndenumerate(n_members):
            n_others = data.widths[block] - count
            rate[factor, block] = _draw_rate(
                prior_a + count, prior_b[block], n_others, rng
            )
        shape, scale = SLAB_PRIOR
        precision = rng.gamma(shape + n_members / 2)
        precision /= scale + data.block_sums(np.square(loadings)) / 2
        included = INCLUDED_IF_ELIGIBLE * rate
        return cls(
            log_included=np.log(included),
            log_excluded=np.log1p(-included),
            slab_precision=precision,
            log_slab_variance=-np.log(precision),
            divergence=np.zeros_like(rate),
        )

    @property
    def log_odds(self) -> NDArray:
        """Prior log odds of inclusion, with the slab's normalising constant."""
        return self.log_included - self.log_excluded - self.log_slab_variance / 2


def _draw_rate(a: float, b: float, n_others: int, rng: np.random.Generator) -> float:
    """Draw a rate that is Beta(a, b) before `n_others` features are seen excluded.

    It is then a mixture of Betas, over how many of those were eligible.
    """
    passed_over = np.arange(n_others + 1)
    all_a = a + passed_over
    all_b = b + n_others - passed_over
    ratios = (1 - INCLUDED_IF_ELIGIBLE) * passed_over[:0:-1] / passed_over[1:]
    log_weights = np.append(0, np.log(ratios * all_a[:-1] / all_b[1:]).cumsum())
    weights = np.exp(np.maximum(log_weights - log_weights.max(), -50)).cumsum()
    drawn = weights.searchsorted(rng.random() * weights[-1])
    return max(rng.beta(all_a[drawn], all_b[drawn]), 1e-30)
