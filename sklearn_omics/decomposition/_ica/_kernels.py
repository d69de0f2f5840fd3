"""The compiled loops of variational ICA: over the sparse parts, and over the gaps."""

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.jit import kernel
from sklearn_omics._core.kernel_math import FAST_MATH, decay

# So many genes stay in the cache, and a product of their normalisers cannot overflow.
_RUN = 128


@kernel(fastmath=FAST_MATH)
def sweep(
    residual: NDArray,
    sparse: NDArray,
    variance: NDArray,
    coupling: NDArray,
    mixtures: NDArray,
    sums: NDArray,
) -> float:
    """Update each component's `sparse` part in turn, with its `variance`, in place.

    The `residual` of the estimates follows. `mixtures` and `sums` have a row for each
    component, as `_update_part` takes them. Return the sum of the divergences.
    """
    n_components, n_genes = sparse.shape
    pulls = np.empty(_RUN)
    divergence = 0.0
    for start in range(0, n_genes, _RUN):
        stop = min(start + _RUN, n_genes)
        for m in range(n_components):
            pulls[:] = 0
            for other in range(n_components):
                weight = coupling[m, other]
                for place in range(stop - start):
                    # A signed index might count from the end, and would not vectorise.
                    pulls[place] += weight * residual[other, np.uintp(start + place)]
            divergence += _update_part(
                pulls,
                coupling[m, m],
                mixtures[m],
                sparse[m, start:stop],
                variance[m, start:stop],
                residual[m, start:stop],
                sums[m],
            )
    return divergence


@kernel(fastmath=FAST_MATH)
def _update_part(
    pulls: NDArray,
    precision: float,
    mixture: NDArray,
    part: NDArray,
    variance: NDArray,
    residual: NDArray,
    sums: NDArray,
) -> float:
    """Find the posterior of one sparse part from readings of a known `precision`.

    A gene's reading is its `part` so far, plus its entry in `pulls` over the precision.
    The rows of `mixture` are the weights, means and variances of the spike and the two
    slabs. Those of `sums` gain their posterior counts, sums and sums of squares. Return
    the divergence of the posterior from the mixture.
    """
    mean1, mean2 = mixture[1, 1], mixture[1, 2]
    # A slab passes this share of a reading's distance from its mean.
    gain1 = mixture[2, 1] / (mixture[2, 1] + 1 / precision)
    gain2 = mixture[2, 2] / (mixture[2, 2] + 1 / precision)
    curve1 = precision / (1 + precision * mixture[2, 1]) / 2
    curve2 = precision / (1 + precision * mixture[2, 2]) / 2
    level0 = np.log(mixture[0, 0])
    level1 = np.log(mixture[0, 1]) + np.log(2 * curve1 / precision) / 2
    level2 = np.log(mixture[0, 2]) + np.log(2 * curve2 / precision) / 2
    count0 = count1 = count2 = sum1 = sum2 = square1 = square2 = 0.0
    divergence = 0.0
    normalizers = 1.0
    for gene in range(len(part)):
        reading = part[gene] + pulls[gene] / precision
        logit0 = level0 - precision / 2 * reading**2
        logit1 = level1 - curve1 * (reading - mean1) ** 2
        logit2 = level2 - curve2 * (reading - mean2) ** 2
        top = max(logit0, logit1, logit2)
        share0 = decay(top - logit0)
        share1 = decay(top - logit1)
        share2 = decay(top - logit2)
        normalizer = share0 + share1 + share2
        share0 /= normalizer
        share1 /= normalizer
        share2 /= normalizer
        value1 = mean1 + gain1 * (reading - mean1)
        value2 = mean2 + gain2 * (reading - mean2)
        second1 = share1 * (value1**2 + gain1 / precision)
        second2 = share2 * (value2**2 + gain2 / precision)
        mean = share1 * value1 + share2 * value2
        spread = max(second1 + second2 - mean**2, 0.0)

        residual[gene] += part[gene] - mean
        part[gene] = mean
        variance[gene] = spread
        count0 += share0
        count1 += share1
        count2 += share2
        sum1 += share1 * value1
        sum2 += share2 * value2
        square1 += second1
        square2 += second2
        divergence -= precision / 2 * ((reading - mean) ** 2 + spread) + top
        normalizers *= normalizer
    sums[0, 0] += count0
    sums[0, 1] += count1
    sums[0, 2] += count2
    sums[1, 1] += sum1
    sums[1, 2] += sum2
    sums[2, 1] += square1
    sums[2, 2] += square2
    return divergence - np.log(normalizers)


@kernel(fastmath=FAST_MATH)
def products_at(
    left: NDArray, right: NDArray, rows: NDArray, columns: NDArray
) -> NDArray:
    """Return some cells of ``left @ right.T``, without forming the others."""
    products = np.empty(len(rows))
    for cell in range(len(rows)):
        row, column = np.uintp(rows[cell]), np.uintp(columns[cell])
        total = 0.0
        for m in range(left.shape[1]):
            total += left[row, m] * right[column, m]
        products[cell] = total
    return products


@kernel
def write_cells(
    values: NDArray, rows: NDArray, columns: NDArray, guesses: NDArray
) -> NDArray:
    """Put `guesses` in some cells, and return each row's sum of their squares."""
    squares = np.zeros(len(values))
    for cell in range(len(rows)):
        values[rows[cell], columns[cell]] = guesses[cell]
        squares[rows[cell]] += guesses[cell] ** 2
    return squares
