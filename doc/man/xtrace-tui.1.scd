xtrace-tui(1)

# NAME

xtrace-tui - browse the call tree and the report in the terminal

# SYNOPSIS

*xtrace tui* [_options_]

# DESCRIPTION

Shows the tree of *xtrace-graph*(1) and the rows of *xtrace-report*(1), with the
same figures. It needs a terminal, so over ssh give *ssh -t*.

In a tree, *+* is before a function that can be unfolded and *-* before one that
is. A deep tree slides left to keep the cursor in sight, and *<* then marks the
rows that are further out. A narrow terminal has fewer columns, but keeps the one
that is sorted by. The last lines give the function's kind and source line.
With *record --call-sites*, trees keep the calls from each line apart, and name
the line.

If the trace lacks anything, the first line says so and *?* says what. Times are
net by default, and the next lines say how much was taken off and what is
estimated.

A total that is marked \* has time that was inherited, as through fork, and the line
below the list says how much. See *inherited_ns* in *xtrace-report*(1).

# KEYS

*Up*, *Down*, *k*, *j*, *PgUp*, *PgDn*, *Home*, *End*
	Move.

*Left*, *h*; *Right*, *l*
	Fold, or go to the parent; unfold, or go inside.

*Enter*, *Space*
	Fold or unfold. In the report, go to the function in the graph.

*+*, *-*
	Unfold or fold all below the cursor.

*p*
	Follow the hottest path: go down to the child with the most time, until a
	function's self time is more than that of any child. Press it again to go on.

	Idle time does not count, such as an event loop's *epoll* or a worker's wait
	for a task, unless there is no other under the cursor. If the cursor is on the
	top row at the first press, the path begins at the busiest outermost frame.

*c*, *d*
	Show the function's callers, or its callees, over all its calls.

*Backspace*, *Esc*
	Go back from those.

*g*, *r*, *Tab*
	Go to the function in the graph, in the report, or in the other of the two.

*s*, *S*
	Sort by the next or the previous column.

*/*, *n*, *N*
	Search for a part of a name, in any case, inside folds too. Go to the next
	or the previous match.

*<*, *>*
	Scroll long names.

*?*, *q*
	Help; quit.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, *--no-samples*, the filters and colour.
*NO_COLOR* is honoured.

*--fold-recursion*, *--fold-interpreter*
	As in *xtrace-graph*(1). They do not change the report.

# EXAMPLES

```
xtrace tui --own-code --fold-recursion
ssh -t server xtrace tui -d /tmp/xtrace.data
```

# SEE ALSO

*xtrace*(1), *xtrace-view*(1)
