import numpy as np


def load() -> np.ndarray:
    return np.random.default_rng(1).normal(size=(2000, 1000))


def correlate(signals: np.ndarray) -> np.ndarray:
    return signals @ signals.T


def rank(scores: np.ndarray) -> np.ndarray:
    return np.sort(scores, axis=1)[:, -10:]


def main() -> None:
    signals = load()
    for _ in range(4):
        best = rank(correlate(signals))
    print(best.shape)


main()
