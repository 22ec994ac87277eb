"""Joins, groups and sorts with polars, whose own threads do the work."""

import numpy as np
import polars as pl


def load(rows):
    random = np.random.default_rng(1)
    sales = pl.DataFrame({"item": random.integers(0, 200_000, rows), "price": random.random(rows)})
    items = pl.DataFrame({"item": np.arange(200_000), "shop": random.integers(0, 5000, 200_000)})
    return sales, items


def best_shops(sales, items):
    joined = sales.lazy().join(items.lazy(), on="item").sort("price")
    return joined.group_by("shop").agg(pl.col("price").median()).top_k(5, by="price").collect()


def main():
    sales, items = load(3_000_000)
    for _ in range(24):
        best = best_shops(sales, items)
    print(best.height)


main()
