"""The Python half of `make demo`: Python calls Cython, which calls NumPy."""

import numpy as np
import smooth


def trend(prices: list[float]) -> float:
    averages = smooth.moving_average(np.array(prices), 3)
    return float(averages[-1] - averages[0])


def main() -> None:
    assert round(trend([3.0, 4.0, 5.0, 7.0, 9.0])) == 3


main()
