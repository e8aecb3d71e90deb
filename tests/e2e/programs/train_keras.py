"""Trains a small classifier with Keras, and saves its History as recorded.json."""

import json
from pathlib import Path

import keras
import numpy as np

keras.utils.set_random_seed(0)
inputs = np.random.normal(size=(1280, 4)).astype("float32")
labels = (inputs.sum(axis=1) > 0).astype("float32")
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(8, "relu"), keras.layers.Dense(1, "sigmoid")])
model.compile(optimizer="adam", loss="binary_crossentropy", metrics=["accuracy"])
model.summary()
history = model.fit(inputs, labels, epochs=5, validation_split=0.2)
Path("recorded.json").write_text(json.dumps(history.history))
