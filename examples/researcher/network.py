"""The model that train.py fits."""

from torch import nn

WIDTH = 32


def make_network(features: int, depth: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs in (features, *[WIDTH] * (depth - 1)):
        layers += [nn.Linear(inputs, WIDTH), nn.Tanh()]
    return nn.Sequential(*layers, nn.Linear(WIDTH, 1))
