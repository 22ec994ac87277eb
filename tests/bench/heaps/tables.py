"""pandas on 400,000 rows: NumPy's buffers and hash tables."""

import numpy as np
import pandas as pd

random = np.random.default_rng(1)
sales = pd.DataFrame({"shop": random.integers(0, 5000, 400_000), "price": random.random(400_000)})
totals = sales.groupby("shop").price.agg(["sum", "mean", "max"])
joined = sales.merge(totals, on="shop").sort_values("price")
ranks = joined.groupby("shop").price.rank()
