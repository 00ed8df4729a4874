"""Ranks settings by leave-one-out, with one search for all k and all weightings."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tfknn.config import ModelConfig
from tfknn.evaluation import candidates, leave_one_out
from tfknn.evaluation.scores import Classification, Regression
from tfknn.model import Classifier, Model

# On large data, a first round on a sample leaves only the finalists for all the rows.
_SAMPLE_ROWS = 10_000
_FINALISTS = 3
# The fewest and the most rows that are scored: in that round, and in the last.
_SAMPLE_QUERIES = (500, 2_000)
_FINAL_QUERIES = (2_000, 10_000)
_USUAL_MAX_K = (30, 100)
# The standard deviation of the Gaussian that smooths losses over log(k + 1).
_SMOOTHING = 0.3
# What each costly step must gain, in standard errors of the best loss.
_MARGIN = 0.2


class Candidate(NamedTuple):
    """Settings with their best k.

    Attributes:
        config: the settings.
        score: by leave-one-out. That of a winner is too good, as it won on those rows.
        smoothed_loss: by which it is ranked.
        rows: how many rows were scored.
    """

    config: ModelConfig
    score: float
    smoothed_loss: float
    rows: int


@dataclasses.dataclass(frozen=True)
class Selection:
    """How settings are chosen. `tune` documents each field."""

    fixed: candidates.Changes
    score: str
    max_k: int | None
    validation_size: int | None
    seed: int

    def searches(self, model: Model) -> int:
        """How many metrics and sets of features `choose` will search."""
        count = len(candidates.spaces(model, self.fixed))
        return count + _FINALISTS * self._needs_sample(model, count)

    def choose(self, model: Model, progress: Callable[[Candidate], None]) -> list[Candidate]:
        """The candidates, best first. `progress` is told the leader after each search."""
        spaces = candidates.spaces(model, self.fixed)
        size = model.examples.count
        queries = self.validation_size or int(np.clip(size // 2, *_FINAL_QUERIES))
        if self._needs_sample(model, len(spaces)):
            rows = shuffled(model, self.seed)[: max(_SAMPLE_ROWS, 2 * self.fixed.get("k", 1))]
            sample = leave_one_out.subset(model, np.sort(rows))
            fewer = min(int(np.clip(size // 8, *_SAMPLE_QUERIES)), queries)
            ranked = self._round(sample, spaces, fewer, progress)
            best = dict.fromkeys(space for space, _ in ranked)
            spaces = [space for space in spaces if space in list(best)[:_FINALISTS]]
        return [each for _, each in self._round(model, spaces, queries, progress)]

    def largest_k(self, model: Model) -> int:
        """How many neighbours are searched for."""
        size = model.examples.count
        usual = int(np.clip(math.sqrt(size) / 3, *_USUAL_MAX_K))
        return self.fixed.get("k") or min(self.max_k or usual, size - 1)

    def _needs_sample(self, model: Model, spaces: int) -> bool:
        return spaces > _FINALISTS and model.examples.count > _FINAL_QUERIES[0]

    def _round(
        self,
        model: Model,
        spaces: list[ModelConfig],
        queries: int,
        progress: Callable[[Candidate], None],
    ) -> list[tuple[ModelConfig, Candidate]]:
        """The candidates of these spaces, best first, each beside its space."""
        rows = shuffled(model, self.seed, self.score == "balanced_accuracy")[:queries]
        found: list[tuple[ModelConfig, Candidate]] = []
        for space in spaces:
            found += [(space, each) for each in self._candidates(model, space, np.sort(rows))]
            margin = _MARGIN * self._standard_error(
                min(c.smoothed_loss for _, c in found), len(rows)
            )
            found.sort(key=lambda pair: pair[1].smoothed_loss + margin * _cost(pair[1].config))
            progress(found[0][1])
        return found

    def _candidates(
        self, model: Model, space: ModelConfig, rows: np.ndarray
    ) -> Iterator[Candidate]:
        """A candidate for each weighting, from one search."""
        k = self.largest_k(model)
        ks = np.arange(self.fixed.get("k", 1), k + 1)
        order, searches = leave_one_out.search(model, rows, k, space)
        votes: dict[ModelConfig, list[np.ndarray]] = {}
        for searcher, points, neighbors in searches:
            if not votes:
                distances, classify = neighbors.distances.numpy(), isinstance(model, Classifier)
                votes = {
                    each: [] for each in candidates.votes(space, self.fixed, distances, classify)
                }
            for config, predictions in votes.items():
                weights = searcher.weigh(points, neighbors, config.weights, config)
                running = searcher.running_votes(neighbors.indices, weights)
                predictions.append(running[:, ks - 1])
        truth = model.labels[rows]
        for config, predictions in votes.items():
            by_k = np.concatenate(predictions)[order].swapaxes(0, 1)
            scores = np.array([self._score(truth, each) for each in by_k])
            losses = smoothed(scores if self.score == "rmse" else 1 - scores, ks)
            best = losses.argmin()
            chosen = dataclasses.replace(config, k=ks[best])
            yield Candidate(chosen, float(scores[best]), float(losses[best]), len(rows))

    def _score(self, truth: np.ndarray, predictions: np.ndarray) -> float:
        kind = Regression if self.score == "rmse" else Classification
        return getattr(kind(truth, predictions), self.score)

    def _standard_error(self, loss: float, rows: int) -> float:
        if self.score == "rmse":
            return loss / math.sqrt(2 * rows)
        return math.sqrt(max(loss * (1 - loss), 1 / rows) / rows)


def smoothed(losses: np.ndarray, ks: np.ndarray) -> np.ndarray:
    """Each k's loss as a mean with those of similar k, so that one lucky k does not win."""
    places = np.log(ks + 1)
    # Each k stands for a stretch of the logarithmic scale that is 1 / (k + 1) long.
    kernel = np.exp(-(((places[:, None] - places) / _SMOOTHING) ** 2) / 2) / (ks + 1)
    # Measured from the least, equal losses stay exactly equal, and the first of them wins.
    return losses.min() + kernel @ (losses - losses.min()) / kernel.sum(axis=1)


def shuffled(model: Model, seed: int, evenly: bool = False) -> np.ndarray:
    """The rows in a random order, of which any start has the classes in proportion, or evenly."""
    random, classes = np.random.default_rng(seed), model.class_numbers
    sizes = np.bincount(classes)
    rows = np.lexsort((random.random(len(classes)), classes))
    ranks = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    places = (ranks + random.random(len(rows))) / (1 if evenly else np.repeat(sizes, sizes))
    return rows[np.argsort(places)]


def _cost(config: ModelConfig) -> int:
    """How many parts make a model slower, and harder to read, than plain kNN."""
    return len(config.steps) - bool(config.standardize) + (config.weights == "hyperplane")
