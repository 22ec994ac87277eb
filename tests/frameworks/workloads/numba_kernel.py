"""Compiles a kernel with Numba, and runs it. The kernel calls the C library's mathematics."""

import numba
import numpy as np


@numba.njit
def potential(points):
    total = 0.0
    for i in range(len(points)):
        for j in range(i):
            squared = 0.0
            for axis in range(points.shape[1]):
                squared += (points[i, axis] - points[j, axis]) ** 2
            total += np.exp(-squared)
    return total


def main():
    points = np.random.default_rng(1).random((5000, 12))
    for _ in range(30):
        total = potential(points)
    print(round(total))


main()
