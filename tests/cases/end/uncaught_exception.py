# exit: 1
# calls: leaf=1 fail=1
"""The traceback of a chained exception has the program's frames and no others."""


def leaf():
    return 1


def fail():
    try:
        {}[leaf()]
    except KeyError as error:
        raise RuntimeError("no such key") from error


fail()
