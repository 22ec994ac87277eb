"""Comparing the shapes that -A records with those that the objects give themselves."""

import textwrap

from harness import record_python


def recorded_and_true(python, before, expressions, describe):
    """Two dictionaries by expression. `describe` is the source of a function of the object."""
    source = textwrap.dedent(before) + f"\ndef f(x): print(({describe})(x))\n"
    trace = record_python(
        python,
        source + "".join(f"f({each})\n" for each in expressions),
        "-A",
        "f",
        "-F",
        "f",
        "-D",
        "1",
    )
    recorded = [event["args"]["x"] for event in trace.events() if event["event"] == "enter"]
    true = trace.result.stdout.splitlines()
    return [dict(zip(expressions, texts, strict=True)) for texts in (recorded, true)]


TABLE = "lambda x: f'{type(x).__name__}(shape={x.shape})'"

PANDAS = [
    "pd.DataFrame()",
    "pd.Series([], dtype=float)",
    "frame",
    "frame.T",
    "frame.T is None or frame",  # its manager has now cached more tuples
    "frame[frame.n > 1]",
    "frame.iloc[::2, :2]",
    "frame.n",
    "frame.s",
    "frame.set_index('s')",
    "frame.set_index('t')",
    "frame.set_index('c').k",
    "frame.set_index(['s', 'n'])",
    "frame.set_index('s')[['k']]",
    "frame.groupby('s').n.agg(['sum', 'max'])",
    "pd.Series(1, pd.interval_range(0, 4))",
    "pd.DataFrame(index=range(9))",
    "type('Mine', (pd.DataFrame,), {})(frame)",
]

PANDAS_FRAME = """
    import pandas as pd
    frame = pd.DataFrame({
        "n": range(7), "m": range(7), "s": list("abcdeab"), "c": pd.Categorical(list("xyxyxyx")),
        "t": pd.date_range("2020", periods=7, tz="UTC"), "k": pd.array(range(7), dtype="Int8")})
    """

POLARS = [
    "pl.DataFrame()",
    "frame",
    "frame.clear()",
    "frame.filter(pl.col('n') > 1)",
    "frame.select(pl.lit(1).alias('one'), 'n').head(5)",
    "pl.concat([frame, frame.head(2)], rechunk=False)",
    *(f"pl.concat([frame['{name}'], frame['{name}'][1:3]])" for name in "nsblrcd"),
    "frame['b'].clear()",
    "pl.Series([None] * 3, dtype=pl.Int8)",
]

POLARS_FRAME = """
    import polars as pl
    frame = pl.DataFrame({
        "n": range(7), "s": list("abcdeab"), "b": [True, None] * 3 + [False], "l": [[1, 2]] * 7,
        "r": [{"x": 1}] * 7}).with_columns(
        c=pl.col("s").cast(pl.Categorical), d=pl.col("n").cast(pl.Datetime))
    """
