import time

KNOWN = {"EUR": 1.0, "USD": 1.1}


def fetch_rate(currency):
    time.sleep(0.4)  # The slow request: this stands for a call to a bank.
    return 0.9


def convert(cents, currency):
    rate = KNOWN.get(currency) or fetch_rate(currency)
    return cents * rate / 100
