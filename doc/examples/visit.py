"""Waits for web.py to answer on the given port, and then asks it for each invoice."""

import sys
import time
import urllib.error
import urllib.request

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(order: int) -> None:
    opener.open(f"http://127.0.0.1:{sys.argv[1]}/invoices/{order}").read()


for _ in range(600):
    try:
        get(0)
        break
    except urllib.error.URLError:
        time.sleep(0.1)
else:
    sys.exit("the server does not answer")
for order in range(1, 50):
    get(order)
print("50 requests")
