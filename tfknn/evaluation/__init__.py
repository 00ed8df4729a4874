"""Scores a model on labelled examples, for one k or for many."""

from tfknn.evaluation.scores import Classification, Regression, Score
from tfknn.evaluation.sweeping import Sweep, SweepResult, sweep
from tfknn.evaluation.trials import Trial, evaluate, run_trial

__all__ = [
    "Classification",
    "Regression",
    "Score",
    "Sweep",
    "SweepResult",
    "Trial",
    "evaluate",
    "run_trial",
    "sweep",
]
