"""kNN in plain NumPy, written to be obviously right."""

import collections
import fractions

import numpy as np


def distances(examples, queries, metric, p=2, categories=0):
    """[queries, rows]. Sums of whole numbers are exact in float64 at the sizes tested."""
    examples = np.asarray(examples, np.float64).reshape(len(examples), -1)
    queries = np.asarray(queries, np.float64).reshape(-1, examples.shape[1])
    if metric == "dot":
        return -queries @ examples.T
    if metric == "cosine":
        lengths = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(examples, axis=1))
        return 1 - queries @ examples.T / np.where(lengths > 0, lengths, 1)
    order = {"l1": 1, "l2": 2, "chebyshev": np.inf, "minkowski": p}[metric]
    numeric = examples.shape[1] - categories

    def from_query(query):
        unequal = examples[:, numeric:] != query[numeric:]  # Each is two one-hot columns.
        differences = np.hstack([examples[:, :numeric] - query[:numeric], unequal, unequal])
        return np.linalg.norm(differences, order, axis=1)

    return np.reshape([*map(from_query, queries)], (len(queries), len(examples)))


def search(examples, queries, k, metric, **options):
    everything = distances(examples, queries, metric, **options)
    if metric == "cosine":
        everything = everything.round(12)  # Equal angles differ in their last bits.
    indices = np.argsort(everything, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(everything, indices, axis=1), indices


def ballots(distances, weights):
    if weights == "uniform":
        return [1] * len(distances)
    if distances[0] == 0:
        return [int(distance == 0) for distance in distances]
    return [1 / fractions.Fraction(distance) for distance in distances]


def tally(labels, distances, weights):
    """One query's votes by label, with the nearest neighbour's label first."""
    votes = collections.defaultdict(int)
    for label, ballot in zip(labels, ballots(distances, weights), strict=True):
        votes[label] += ballot
    return votes


def winner(labels, distances, weights, ties):
    votes = tally(labels, distances, weights)
    tied = [label for label in votes if votes[label] == max(votes.values())]
    return {"lowest": min(tied), "highest": max(tied), "nearest": tied[0]}[ties]


def classify(examples, labels, queries, k, metric="l1", weights="uniform", ties="lowest"):
    found = zip(*search(examples, queries, k, metric), strict=True)
    return np.array([winner(labels[rows], away, weights, ties) for away, rows in found])


def clustered(random, rows, columns, rank=6):
    """Floats near a subspace, on which the bounds prune."""
    mixing = np.repeat(random.normal(size=(rank, -(-columns // 8))), 8, axis=1)[:, :columns]
    return random.normal(size=(rows, rank)) @ mixing + random.normal(0, 0.05, (rows, columns))


def pixels(random, rows, columns):
    """As `clustered`, in uint8."""
    return np.clip(clustered(random, rows, columns) * 40 + 100, 0, 255).astype(np.uint8)
