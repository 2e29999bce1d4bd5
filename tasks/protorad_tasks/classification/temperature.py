"""Temperature scaling, which converts distances to calibrated probabilities."""

import numpy as np
from scipy.optimize import minimize

from protorad_schemas.model import TemperatureScaling
from protorad_tasks.classification.prototypes import DEFAULT_TEMPERATURE

# Class priors are fitted only if every class has this many random rows.
_MIN_PRIOR_ROW_COUNT = 10
# Only the placeholder of a class with no training example in a fold is further away than this.
_MAX_DISTANCE = 20


def fit_temperature_scaling(
    distances: np.ndarray, labels: np.ndarray, sample_weights: np.ndarray
) -> TemperatureScaling:
    """Minimize the log loss of the out-of-fold `distances`.

    `sample_weights` is 0 for non-random rows, since only a random sample can estimate the priors.
    """
    class_count = distances.shape[1]
    is_usable = distances.max(1) <= _MAX_DISTANCE
    is_random = is_usable & (sample_weights > 0)
    has_priors = np.bincount(labels[is_random], minlength=class_count).min() >= _MIN_PRIOR_ROW_COUNT
    rows = is_random if has_priors else is_usable
    row_count = int(rows.sum())
    if row_count < 2 * class_count:
        return TemperatureScaling(temperature=DEFAULT_TEMPERATURE, priors=[0.0] * class_count)
    weights = sample_weights[rows] if has_priors else np.ones(row_count)
    weights = weights / weights.mean()
    # Platt's label smoothing: without it, separable examples would give a temperature of 0.
    targets = (np.eye(class_count)[labels[rows]] * row_count + 1) / (row_count + class_count)

    def compute_loss(parameters: np.ndarray) -> float:
        priors = parameters[1:]
        logits = priors - distances[rows] / np.exp(parameters[0])
        losses = np.logaddexp.reduce(logits, axis=1) - (targets * logits).sum(1)
        return float(weights @ losses + priors @ priors / 2)

    initial = np.r_[np.log(DEFAULT_TEMPERATURE), np.zeros(class_count)]
    bounds = [(np.log(0.004), np.log(4)), *[(None, None) if has_priors else (0, 0)] * class_count]
    optimum = minimize(compute_loss, initial, bounds=bounds).x
    return TemperatureScaling(
        temperature=round(np.exp(optimum[0]), 5), priors=optimum[1:].round(4).tolist()
    )
