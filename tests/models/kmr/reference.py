"""Small dense problems, and the kernel mapping equations on them in plain NumPy.

A matrix has a row for each user and a column for each item, with NaN where there is no rating.
"""

import numpy as np

from foldin.data.features import Features
from foldin.data.store import EventColumns, Store
from foldin.models.protocol import Training
from foldin.numerics.threads import Workers


def random_matrix(users, items, density=0.5, seed=0):
    """Whole stars with some structure. No row or column is empty."""
    rng = np.random.default_rng(seed)
    tastes = rng.normal(size=(users, 2)) @ rng.normal(size=(2, items))
    matrix = np.rint(3 + tastes + rng.normal(0, 0.5, tastes.shape)).clip(1, 5)
    rated = rng.random(matrix.shape) < density
    diagonal = np.arange(max(users, items))
    rated[diagonal % users, diagonal % items] = True
    return np.where(rated, matrix, np.nan)


def training_of(matrix, descriptions=None, times=None, threads=1):
    """Slots follow the matrix row by row."""
    users, items = (rows.astype(np.int32) for rows in np.nonzero(~np.isnan(matrix)))
    times = None if times is None else times[users, items]
    store = Store(EventColumns(users, items, matrix[users, items], times), matrix.shape)
    descriptions = np.zeros((matrix.shape[1], 0)) if descriptions is None else descriptions
    features = _features(np.zeros((len(matrix), 0))), _features(descriptions)
    for side, capacity in zip(features, store.capacity, strict=False):
        side.grow(capacity)
    return Training(store, *features, 0, Workers(threads))


def _features(matrix):
    unused = dict.fromkeys(("tokens", "projection", "numeric", "bands"), np.zeros(0))
    return Features(unused | {"matrix": matrix.astype(np.float32)})


def change_to(matrix, training, state):
    """Bring the store to `matrix`, and let the state learn: deletions first, then the rest."""
    store = training.store
    users, items, _, _ = store.columns()
    gone = [store.find(u, i) for u, i in zip(users, items, strict=True) if np.isnan(matrix[u, i])]
    users, items = (rows.astype(np.int32) for rows in np.nonzero(~np.isnan(matrix)))
    store.reserve(matrix.shape, users, items, edits=len(gone))
    store.shape = matrix.shape
    state.grow()
    learn = state.learner()
    store.remover(np.array(gone, np.int64))()
    learn()
    store.stage(EventColumns(users, items, matrix[users, items], None))
    store.putter()()
    learn()


def as_matrix(training, column):
    """A column by slot, laid out as the ratings are, with zero where there is none."""
    store = training.store
    live = np.flatnonzero(store.arrays.user[: store.slots] >= 0)
    matrix = np.zeros(store.shape)
    matrix[store.arrays.user[live], store.arrays.item[live]] = column[live]
    return matrix


def every_pair(state, shape):
    users, items = np.indices(shape, np.int32).reshape(2, -1)
    return state.predict(users, items).reshape(shape)


def means(matrix):
    return np.nanmean(matrix, 1)[:, None] + np.nanmean(matrix, 0) - np.nanmean(matrix)


def cosines(matrix):
    vectors = np.nan_to_num(matrix)
    vectors /= np.linalg.norm(vectors, axis=0).clip(1e-9)
    return vectors.T @ vectors


def item_kernel(nearness, gamma):
    kernel = np.exp(gamma * (nearness - 1))
    np.fill_diagonal(kernel, 1)
    return kernel


def residual_kernel(left, right, sigma):
    return np.exp(-(np.subtract.outer(left, right) ** 2) / (4 * sigma**2))


def dual_matrix(matrix, kernel):
    """M, over the ratings row by row."""
    users, items = np.nonzero(~np.isnan(matrix))
    residuals = (matrix - means(matrix))[users, items]
    rated = residual_kernel(residuals, residuals, 0.9 * np.nanstd(matrix))
    return np.equal.outer(users, users) * kernel[np.ix_(items, items)] * rated


def predictions(matrix, alpha, kernel, mode, shrinkage=0.0):
    residuals, out = np.nan_to_num(matrix - means(matrix)), means(matrix)
    grid = np.linspace(-6, 6, 6001)
    for user in range(len(matrix)):
        weights = kernel * alpha[user]
        if mode:
            bumps = residual_kernel(residuals[user], grid, 0.9 * np.nanstd(matrix))
            found = grid[np.argmax(weights @ bumps, axis=1)]
        else:
            found = weights @ residuals[user] / weights.sum(axis=1)
        support = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)
        out[user] += found * support / (support + shrinkage)
    return out
