# exit: 0
# calls: leaf=4 numbers=1
"""One generator is resumed by a different thread each time, each on a small stack."""

import threading


def leaf():
    return 1


def numbers():
    while True:
        yield leaf()


threading.stack_size(256 * 1024)
generator = numbers()
for _ in range(4):
    thread = threading.Thread(target=next, args=[generator])
    thread.start()
    thread.join()
generator.close()
