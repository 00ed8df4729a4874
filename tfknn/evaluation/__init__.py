"""Scores a model, chooses its settings, and audits its examples."""

from tfknn.evaluation.auditing import audit
from tfknn.evaluation.findings import Audit, Duplicates, Suspect
from tfknn.evaluation.scores import Classification, Regression, Score
from tfknn.evaluation.selection import Candidate
from tfknn.evaluation.sweeping import Sweep, SweepResult, sweep
from tfknn.evaluation.trials import Trial, evaluate, run_trial
from tfknn.evaluation.tuning import Tuning, tune

__all__ = [
    "Audit",
    "Candidate",
    "Classification",
    "Duplicates",
    "Regression",
    "Score",
    "Suspect",
    "Sweep",
    "SweepResult",
    "Trial",
    "Tuning",
    "audit",
    "evaluate",
    "run_trial",
    "sweep",
    "tune",
]
