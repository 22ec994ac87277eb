"""Serves the shop's invoices. It needs Flask."""

import flask
import shop

app = flask.Flask(__name__)


@app.get("/invoices/<int:order>")
def get_invoice(order: int) -> str:
    return shop.invoice(order)
