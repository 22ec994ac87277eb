"""Small pandas operations, with the import: Python, Cython and NumPy in turn."""

import pandas as pd

sales = pd.DataFrame({"shop": [n % 7 for n in range(100)], "price": [n / 3 for n in range(100)]})
for limit in range(200):
    totals = sales[sales.price > limit / 10].groupby("shop").price.agg(["sum", "mean"])
    joined = sales.merge(totals, on="shop").sort_values("price")
print(len(joined))
