# exit: 0
# calls: leaf=2
"""An audit hook hears of the program's doings alone."""

import os
import sys


def leaf():
    return 1


events = []
sys.addaudithook(lambda event, arguments: events.append(event))
id(leaf())
os.listdir("/")
"".join(map(str, sorted({leaf(): 2}.items())))
print(events)
