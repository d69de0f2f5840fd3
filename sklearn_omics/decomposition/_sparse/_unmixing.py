"""Parting the broad factors that varimax leaves mixed, by their exact zeros.

Varimax seeks heavy tails, which a factor on much of the table does not have. Sweeps
cannot part such factors either: with many samples, the members that one lends to
another are all significant. But take each feature as a point, with an axis for each
factor. Those that a factor lacks then lie in one plane, and that plane can be found.

Factors come as the z-scores of their loadings, for uncorrelated scores.
"""

import numpy as np
from numpy.typing import NDArray

from sklearn_omics.decomposition._sparse._axes import distinct, unit_rows, varimax

# A loading costs its squared z-score if it is dropped, and about this much if kept.
_MEMBER_COST = 9
CLEAR_GAIN = 0.25  # of that cost, for each feature
# Loadings that only fade towards zero can always be made a little sparser, but the
# factors are then no truer. These two limits leave those as varimax gives them.
_MIN_SAVING = 0.08
_MAX_BORDERLINE = 0.1
_BROAD_SHARE = 0.25  # of the features
_MAX_BROAD = 24
_N_STARTS = 64
_MAX_POINTS = 500
# How near a point must lie to a plane to attract it, step by step.
_REACHES = (0.5, 0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0.1, 0.1, 0.0)
_MAX_COSINE = 0.15  # between directions that count as orthogonal
_MIN_SINGULAR_VALUE = 0.3  # of directions that are still different factors


def membership_cost(z_scores: NDArray) -> NDArray:
    """Return about twice the nats that each row loses under a spike-and-slab prior."""
    return np.minimum(np.square(z_scores), _MEMBER_COST).sum(axis=-1)


def unmix(z_scores: NDArray) -> NDArray:
    """Recombine factors to have few members. Their scores may then correlate."""
    if len(z_scores) < 2:
        return z_scores
    z_scores = varimax(z_scores) @ z_scores
    broad = _broad_factors(z_scores)
    turned = _rotate(z_scores[broad])
    cost = membership_cost(z_scores[broad]).sum()
    if membership_cost(turned).sum() < (1 - _MIN_SAVING) * cost:
        z_scores[broad] = turned
    return _shear(z_scores)


def _broad_factors(z_scores: NDArray) -> NDArray:
    shares = (np.square(z_scores) > _MEMBER_COST).mean(axis=1)
    n_broad = min(np.count_nonzero(shares > _BROAD_SHARE), _MAX_BROAD)
    return np.argsort(-shares)[:n_broad]


def _rotate(z_scores: NDArray) -> NDArray:
    """Set the sparsest directions aside, and search what is orthogonal to them."""
    parted = []
    rest = z_scores
    while len(rest) > 1:
        directions = _sparsest_directions(rest)
        rest = np.linalg.qr(directions.T, mode="complete").Q.T @ rest
        parted.append(rest[: len(directions)])
        rest = rest[len(directions) :]
    return np.vstack([*parted, rest])


def _sparsest_directions(z_scores: NDArray) -> NDArray:
    """Return the best orthogonal ones, from the axes and the farthest points."""
    farthest = np.argsort(-np.square(z_scores).sum(axis=0))[:_N_STARTS]
    points = unit_rows(z_scores.T[farthest])
    axes = np.eye(len(z_scores), dtype=z_scores.dtype)
    directions = _fit_planes(z_scores, np.vstack([axes, points]), anchored=False)
    gain = membership_cost(points @ z_scores).mean()
    gain -= membership_cost(directions @ z_scores)
    # A plane that gains under half as much as the best may be chance, so it waits.
    margin = gain - gain.max() + np.abs(gain.max()) / 2 + 1
    return directions[distinct(directions, margin, _MAX_COSINE)]


def _shear(z_scores: NDArray) -> NDArray:
    """Take from each broad factor the members of those that correlate with it."""
    n_factors, n_features = z_scores.shape
    broad = _broad_factors(z_scores)
    if not len(broad):
        return z_scores
    mixing = np.eye(n_factors, dtype=z_scores.dtype)
    directions = _fit_planes(z_scores, mixing[broad], anchored=True)
    sheared = directions @ z_scores
    gain = membership_cost(z_scores[broad]) - membership_cost(sheared)
    gain -= _MEMBER_COST * n_factors  # a plane passes through so many points for free
    gain[~_has_exact_zeros(sheared)] = 0
    for place in np.argsort(-gain)[: np.count_nonzero(gain > CLEAR_GAIN * n_features)]:
        trial = mixing.copy()
        trial[broad[place]] = directions[place]
        if np.linalg.norm(trial, -2) > _MIN_SINGULAR_VALUE:
            mixing = trial
    score_sd = np.linalg.norm(np.linalg.inv(mixing), axis=0)
    return score_sd[:, None] * mixing @ z_scores


def _has_exact_zeros(z_scores: NDArray) -> NDArray[np.bool_]:
    """Mark the factors with a gap between their members and the other features."""
    n_null = (np.abs(z_scores) < 2.5).sum(axis=1)
    n_borderline = (np.abs(z_scores) < 5).sum(axis=1) - n_null
    return n_borderline < _MAX_BORDERLINE * n_null


def _fit_planes(z_scores: NDArray, starts: NDArray, *, anchored: bool) -> NDArray:
    """Tilt planes towards their nearest points, by reweighted least squares.

    A plane is given by its normal, of unit length. An `anchored` one regresses its
    start on the other directions, and so cannot slide to another factor's plane.
    """
    n_factors, n_features = z_scores.shape
    points = z_scores[:, :: -(-n_features // _MAX_POINTS)]
    squared_lengths = np.square(points).sum(axis=0) + 1
    points = points / np.sqrt(squared_lengths)
    ridge = 1e-3 * np.eye(n_factors, dtype=points.dtype)
    normals = starts
    for reach in _REACHES:
        blur = reach**2 / n_factors + 4 / squared_lengths  # two SDs of noise, at least
        weights = 1 / (np.square(normals @ points) + blur)
        inverse = np.linalg.inv((points * weights[:, None]) @ points.T + ridge)
        # Inverse iteration leads to the axis of least scatter.
        pull = starts[:, :, None] if anchored else inverse @ normals[:, :, None]
        normals = unit_rows((inverse @ pull)[:, :, 0])
    return normals
