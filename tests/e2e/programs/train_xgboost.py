"""Boosts a few trees with XGBoost, and saves its evaluation results as recorded.json."""

import json
from pathlib import Path

import numpy as np
import xgboost

inputs = np.random.default_rng(0).normal(size=(400, 4))
labels = inputs.sum(axis=1) > 0
train, validation = xgboost.DMatrix(inputs[:300], labels[:300]), xgboost.DMatrix(inputs[300:], labels[300:])
results: dict[str, dict[str, list[float]]] = {}
xgboost.train(
    {"objective": "binary:logistic", "eval_metric": ["logloss", "auc"], "max_depth": 3},
    train,
    num_boost_round=20,
    evals=[(train, "train"), (validation, "validation")],
    evals_result=results,
)
Path("recorded.json").write_text(json.dumps(results))
