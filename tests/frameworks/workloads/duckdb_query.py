"""Joins, groups and ranks with DuckDB, in the calling thread and in its own."""

import duckdb


def load(database, rows):
    database.execute(
        f"CREATE TABLE sales AS SELECT hash(i) % 200000 AS item, hash(i + 1) % 1000 AS price "
        f"FROM range({rows}) AS numbers(i);"
        "CREATE TABLE items AS SELECT i::UBIGINT AS item, 'shop ' || hash(i) % 5000 AS shop "
        "FROM range(200000) AS numbers(i)"
    )


def best_shops(database):
    return database.execute(
        "SELECT shop, median(price) AS typical, count(DISTINCT item) FROM sales JOIN items "
        "USING (item) GROUP BY shop ORDER BY typical DESC LIMIT 5"
    ).fetchall()


def main():
    database = duckdb.connect()
    load(database, 3_000_000)
    for _ in range(12):
        best = best_shops(database)
    print(len(best))


main()
