"""JSON, CSV and pickles of 40,000 records: small objects, and buffers that grow."""

import csv
import io
import json
import pickle

orders = [
    {"id": n, "customer": f"customer {n % 997}", "items": [n % 13, n % 7], "total": n / 7}
    for n in range(40_000)
]
loaded = pickle.loads(pickle.dumps(json.loads(json.dumps(orders))))
table = io.StringIO()
csv.writer(table).writerows(order.values() for order in loaded)
rows = list(csv.reader(io.StringIO(table.getvalue())))
