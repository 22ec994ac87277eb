# cython: language_level=3
"""The Cython half of `make demo`. It is built as usual, with no flag for tracing."""

import numpy as np


def moving_average(double[:] values, int width):
    cdef double[:] sums = np.zeros(len(values) - width + 1)
    cdef int start, offset
    for start in range(len(sums)):
        for offset in range(width):
            sums[start] += values[start + offset]
    return np.asarray(sums) / width
