"""Changes to the program in shop/: regressions that a check must name, and harmless ones."""

import shutil
from pathlib import Path
from typing import NamedTuple, Optional


class Seed(NamedTuple):
    file: str
    old: str
    new: str
    function: Optional[str] = None
    caller: Optional[str] = None


TOTALS = "    totals = [price_of(product, prices) for product in cart]\n"
RANKING = "        ranking.append(product.sku)\n"

REGRESSIONS = {
    "a query for each item": Seed(
        "app.py",
        'dict(db.query("select * from prices"))',
        'dict(db.query("select * from prices where sku = ?", p.sku)[0] for p in cart)',
        "db.query",
        "checkout.<locals>.<genexpr>",
    ),
    "a lost cache": Seed("app.py", "@functools.cache\n", "", "tax_rate", "price_of"),
    "a lost memo": Seed(
        "app.py", "if amount not in memo:", "if True:", "ways_to_pay", "ways_to_pay"
    ),
    "a list in place of a set": Seed(
        "app.py", "set(products[::2])", "products[::2]", "Product.__eq__", "restock"
    ),
    "sorting inside a loop": Seed(
        "app.py", RANKING, RANKING + "        ranking = sorted(ranking)\n", "sorted", "rank"
    ),
    "a deep copy of each item": Seed(
        "app.py",
        RANKING,
        "        import copy\n        ranking.append(copy.deepcopy(product).sku)\n",
        "copy.deepcopy",
        "rank",
    ),
    "the same work twice": Seed("app.py", TOTALS, TOTALS * 2, "price_of", "checkout"),
    "a new helper for each pair": Seed(
        "app.py",
        "    stocked = set(",
        "    def clash(a, b): pass\n    [clash(a, b) for a in products for b in products]\n"
        "    stocked = set(",
        "restock.<locals>.clash",
        "restock",
    ),
    "a commit for each row": Seed(
        "db.py",
        "    connection.commit()",
        "    for _ in rows: connection.commit()",
        "sqlite3.Connection.commit",
        "db.fill",
    ),
    "a file read for each line": Seed(
        "receipts.py",
        "(template + ",
        "(read_template() + ",
        "receipts.read_template",
        "receipts.render",
    ),
    "a pattern compiled for each line": Seed(
        "receipts.py", "digits.sub(", "re.compile('[0-9]+').sub(", "re.compile", "receipts.render"
    ),
}

HARMLESS = {
    "a new helper": Seed(
        "app.py",
        RANKING,
        "        def label(p): return p.sku.upper().lower()\n"
        "        ranking.append(label(product))\n",
    ),
    "a loop moved into a helper": Seed(
        "app.py",
        TOTALS,
        "    def add_up(): return [price_of(p, prices) for p in cart]\n    totals = add_up()\n",
    ),
    "a renamed function": Seed("app.py", "price_of", "gross_price"),
    "one more query": Seed("db.py", "    connection.commit()", '    query("select 1")'),
    "less work": Seed("app.py", "    restock(products)\n", ""),
}


def plant(folder: Path, seed: Optional[Seed] = None) -> Path:
    """Copies the program into a new folder, with the change if there is one."""
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(__file__).parent / "shop", folder, ignore=ignore)
    if seed:
        source = (folder / seed.file).read_text()
        assert seed.old in source
        (folder / seed.file).write_text(source.replace(seed.old, seed.new))
    return folder
