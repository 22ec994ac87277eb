"""A stand-in for a database server, with 50 orders of 12 products each."""

import sqlite3
import time
from typing import Any

connection = sqlite3.connect(":memory:", check_same_thread=False)
connection.execute("CREATE TABLE products (id INTEGER PRIMARY KEY, name, cents)")
connection.execute("CREATE TABLE items (order_id, product_id)")
connection.executemany(
    "INSERT INTO products VALUES (?, ?, ?)", [(n, f"Product {n}", 100 + n) for n in range(100)]
)
connection.executemany("INSERT INTO items VALUES (?, ?)", [(n // 12, n % 100) for n in range(600)])


def query(sql: str, *values: object) -> list[Any]:
    time.sleep(0.001)  # The trip over the network.
    return connection.execute(sql, values).fetchall()
