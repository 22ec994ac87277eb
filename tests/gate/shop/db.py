import sqlite3
import threading

lock = threading.Lock()
connection = sqlite3.connect(":memory:", check_same_thread=False)


def query(sql, *values):
    with lock:
        return connection.execute(sql, values).fetchall()


def fill(rows):
    query("create table prices (sku, price)")
    connection.executemany("insert into prices values (?, ?)", rows)
    connection.commit()
