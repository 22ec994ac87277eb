import numpy as np


def load():
    return np.random.default_rng(1).normal(size=(2000, 1000))


def correlate(signals):
    return signals @ signals.T


def rank(scores):
    return np.sort(scores, axis=1)[:, -10:]


def main():
    signals = load()
    for _ in range(4):
        best = rank(correlate(signals))
    print(best.shape)


main()
