"""A multiprocessing Pool with unequal jobs"""

from multiprocessing import Pool

from work import SCALE, compute


def target():
    compute(400 * SCALE)


def job(number):
    if number in (0, 3, 4):
        target()
    else:
        compute(50)


if __name__ == "__main__":
    with Pool(2) as pool:
        pool.map(job, range(24), chunksize=1)
