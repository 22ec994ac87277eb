"""Writes 50 invoices, more slowly than it should."""

import time

import db

ITEMS = "SELECT product_id FROM items WHERE order_id = ?"
PRODUCT = "SELECT name, cents FROM products WHERE id = ?"
JOINED = "SELECT name, cents FROM items JOIN products ON id = product_id WHERE order_id = ?"


def load_items(order: int) -> list[tuple[str, int]]:
    items = []
    for (product,) in db.query(ITEMS, order):
        items += db.query(PRODUCT, product)
    return items


def exchange_rate(currency: str) -> float:
    if currency == "EUR":
        return 1.0
    time.sleep(1)  # Asking the bank.
    return 0.9


def sign(text: str) -> int:
    data = text.encode() * 200
    code = 0
    for byte in data:
        code = (code * 31 + byte) % 1000003
    return code


def invoice(order: int) -> str:
    rate = exchange_rate("CHF" if order == 37 else "EUR")
    text = ""
    for name, cents in load_items(order):
        text += f"{name}: {cents * rate / 100:.2f}\n"
    return f"{text}Signed: {sign(text)}\n"


def main() -> None:
    invoices = [invoice(order) for order in range(50)]
    print(len(invoices), "invoices")


if __name__ == "__main__":
    main()
