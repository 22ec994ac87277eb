xtrace-baseline(5)

# NAME

xtrace-baseline - the calls that xtrace check holds a program to

# DESCRIPTION

A baseline is lines of words, in the syntax that *xtrace-check*(1) describes. The
same calls always give the same text, whatever the order of the tests and whatever
the file held before. A mistake is refused with its line number.

After a merge conflict, take either side or leave the markers in, and run
*--update*. To review a change of the counts, give both files to *xtrace-diff*(1).

```
xtrace baseline 2
options --no-libcall
python 3.12.4

library sqlalchemy SQLAlchemy 2.0.36

-> <module:__main__> 1
-> shop.Item.__eq__ ~4096
shop.checkout -> shop.db.query 3
shop.db.query -> sqlalchemy.engine.base.Connection.execute 3 library
shop.db.query -> sqlalchemy.engine.base.Connection.execute ~1024 library inside
shop.db.query -> sqlite3.Cursor.execute 3 library deep
shop.wait -> shop.is_ready varies

time shop.checkout 12.104ms 12.330ms 11.987ms
```

# THE HEADING

The first line has the version. The others are there where they apply.

*all-code*, *net-times*, *sampled-clock*
	It was made with *--all-code*, *--times net* or *--clock sampled*.

*former-names*
	It was made from a trace that has functions under their former names; see
	*xtrace*(1).

*indexing*
	It holds the indexing of arrays and tensors. Without this line, indexing is not
	judged, and *check* says so if the project has any. *--update* writes the line if
	an extension module from outside the standard library is called. The pytest
	plugin adds it only when all the tests of a module are updated.

*object-names*
	It has functions such as *numpy.add.reduce* and Numba's under their own names, and
	holds Nuitka's. Without this line, the first are judged under their former names,
	and the others not at all. It is written as *indexing* is.

*options* _option_...
	Those that decide what is counted.

*external* _pattern_...
	The *external* rules that it was made with.

*python* _version_
	The interpreter's.

*library* _module_ _distribution_ _version_
	A library that is called.

# EDGES

\[_caller_] *->* _function_ _calls_ [*library*] [*deep*|*inside*]

The edges are in the order of their bytes. *library* marks a function that is not
the project's. *deep* marks calls that leave the process, which a library made for
the caller. *inside* counts all the calls that the function made for the caller.

_calls_ is a number, or *varies* if it is not judged. With *~* it is rough: rounded
up to a power of 4, and without a line up to 256. If there are tests, these are the
calls outside them, but a rough count is that of the whole run.

*time* _function_ _time_...
	For a time rule, the function's total in each run.

# TESTS

From the line *tests* on, the file has the calls of each test. What the tests share
is stated once, as a formula for each edge.

```
tests
	.test_empty kQe
	.test_full Vbo

in shop
by checkout
	.query 1x+rTa
	.tax rTa
	logging.info 2x
by query
	sqlite3.Cursor.execute 1x deep
by tax

in test_shop
by test_empty
	.checkout 1x
by test_full
	.checkout 1x

test test_shop.test_empty 5be1f03a
	kQe1
test test_shop.test_full 90c4d7e2 2 runs
	Vbo2 rTa40
```

*in* _scope_
	The module or class of the functions that follow.

*by* _function_ [*library*]
	Lists a function, which is the caller in the lines that follow. Lines before the
	first have no caller. A function that is not listed is a library's.

_function_ _formula_ [*deep*|*inside*]
	An edge. A name that starts with a dot, and has no quotes, is short for a listed
	function: the one in the caller's scope, or else the only one that ends so.

	In the formula, *2x* is two calls for each call of the caller. A label such as
	*rTa* adds the number that the test gives it, or 0. A rough formula starts with *~*.

*test* _name_ [_fingerprint_] [_n_ *runs*]
	A test, the hash of its source, and how often it ran. The next line has its labels,
	each with a number, which may be negative. *<set-up>* has what the runner does between
	tests, and *<unnamed>* the tests without a function, such as doctests. A name that
	starts with *<fixture>* has the hash of a fixture, and its calls if tests share it.

Above, test_full calls checkout twice, and so query 2 + 40 times and tax 40 times.

A new call that a function makes once in each of its calls adds one line, and so
does, as a rule, a new call in a loop that has calls already. A new test adds its two
lines, and the edges that only it has. Each function's formulas are fitted to three
of the tests that call it, chosen by a hash of their names. So a change to one of those
three can change the numbers of the other tests too, though not their calls.

# VERSION 1

Version 1 is still read, and *--update* replaces it with version 2. It has no tests,
libraries, or *deep* or *inside* edges, and is judged only by what it has. Its functions
go by their former names, unless it has the line *corrected-names*.

# SEE ALSO

*xtrace*(1), *xtrace-check*(1), *xtrace-diff*(1)
