import shop


def test_an_order_has_its_items() -> None:
    assert len(shop.load_items(1)) == 12


def test_an_invoice_is_signed() -> None:
    assert "Signed" in shop.invoice(1)


def test_a_foreign_invoice() -> None:
    assert "Product 50: 1.35" in shop.invoice(37)
