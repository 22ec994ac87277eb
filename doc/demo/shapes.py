"""The Python half of `make demo`: Python calls C, which calls Python."""

import math
import sys
from ctypes import CDLL, CFUNCTYPE, c_double, c_int

Curve = CFUNCTYPE(c_double, c_double)

integrate = CDLL(sys.argv[1]).integrate
integrate.argtypes = [Curve, c_double, c_double, c_int]
integrate.restype = c_double


def half_disc(x: float) -> float:
    return math.sqrt(1 - x * x)


def estimate_pi(steps: int) -> float:
    return 2 * float(integrate(Curve(half_disc), -1, 1, steps))


def main() -> None:
    print(f"pi is roughly {estimate_pi(3):.2f}")


main()
