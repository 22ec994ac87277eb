# How fast the table of calls reaches SQLite, Arrow and Parquet. It takes a minute or two.

TABLES_PYTHON = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/xtrace/pythons/tables/bin/python

.PHONY: bench-tables
bench-tables: all
	PYTHONPATH=$(BUILD)/python:tests/support "$(TABLES_PYTHON)" tests/bench/tables.py $(BENCH_FLAGS)
