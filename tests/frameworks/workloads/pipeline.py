"""Groups and joins a table with pandas, and fits scikit-learn's models to it."""

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier


def load(rows):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(rows, 30))).add_prefix("x")
    return table.assign(shop=random.integers(0, 5000, rows))


def add_features(table):
    typical = table.groupby("shop").median().add_prefix("typical_")
    return table.join(typical, on="shop").sort_values("x0").drop(columns="shop")


def fit(features):
    reduced = PCA(16, svd_solver="full").fit_transform(features)
    groups = KMeans(16, n_init=1, max_iter=40, random_state=1).fit_predict(reduced)
    forest = RandomForestClassifier(10, max_depth=10, random_state=1)
    return forest.fit(reduced[:30_000], groups[:30_000]).score(reduced, groups)


def main():
    print(round(fit(add_features(load(100_000))), 1))


main()
