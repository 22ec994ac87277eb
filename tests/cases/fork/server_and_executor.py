# exit: 0
# calls: leaf=6 job=6
"""Workers come from a fork server, and are replaced or killed."""

import concurrent.futures
import multiprocessing
import signal


def leaf():
    return 1


def job(number):
    return number + leaf()


def linger(connection):
    connection.send(job(0))
    signal.pause()


if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    with context.Pool(1, maxtasksperchild=1) as pool:
        print(pool.map(job, range(2), 1))
        pool.close()
        pool.join()
    with concurrent.futures.ProcessPoolExecutor(1, context) as executor:
        print(list(executor.map(job, range(3))))
    near, far = context.Pipe()
    worker = context.Process(target=linger, args=[far])
    worker.start()
    near.recv()
    worker.kill()
    worker.join()
    print(worker.exitcode)
