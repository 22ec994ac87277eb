xtrace-graph(1)

# NAME

xtrace-graph - show the merged call tree, or a function's callers and callees

# SYNOPSIS

*xtrace graph* [_options_] [_func_]

# DESCRIPTION

Prints a line for each call path, with all its calls in all threads added up,
longest first. The counts and times are those of *xtrace-report*(1), and
*TOTAL%* is of the whole trace. A line's total is its self time plus the totals
of the lines directly under it, plus its *PRUNED* time if it has any.

On a terminal, a tree of more than 120 lines is pruned to about that many, by a
*--min-share* of at most 5 that a note gives. In a deep tree, a line that is the
only one under another is not indented further, and has no branch. A total with
inherited time is marked as in *xtrace-report*(1). A pipe gets the whole tree.

In a trace from *record --call-sites*, the calls from each line are a path of
their own. A name is followed by "from line 12", with a file in place of "line"
if the line is not in the function above. Among callers, "at line 12" is the
line at which that caller made its call. In JSON, such nodes have *call_file*
and *call_line*. A function that calls itself from several lines may then have a
path for every call, and memory grows with those; *-D* or *-t* keeps them few.

_func_ is a function's exact name, or else a pattern as for *-F*. Each function
that it means gets two trees, up to the 20 that took longest. If there is none,
the status is 2.

*CALLERS*
	Under each line are its callers. The figures are always those of _func_,
	when called along that path. A recursive call is counted but adds no time,
	and its path ends at the frame of _func_ that it is inside. At most 256
	levels are shown, unless *-D* asks for more.

*CALLEES*
	What _func_ calls, wherever it was called from.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, *--no-samples*, the filters, colour and the pager.
*-D* counts the levels that are left after folding, and with _func_, from _func_.

*--min-share* _percent_
	Leave out each call path that has less than this share of the time, or with
	_func_, of that function's time. 0 leaves out nothing. *PRUNED* is the time
	of the paths that were left out directly under a line; its other figures do
	not change.

	This goes by a path's sum, so it keeps a thousand quick queries that add up
	to much. *-t* goes by each call on its own, and would hide them.

*--weight* time|allocated|retained|peak
	In a trace from *record --memory*, measure the paths by the bytes that they
	allocated, or by those of them that were live at the end, or at the high-water mark.
	Paths that have none are left out, and *--min-share* is a share of the bytes.
	See MEMORY in *xtrace-report*(1).

*--at-peak*
	The same as *--weight peak*.

*--fold-recursion*
	Merge a call into the call of the same function that it is inside, so that
	a cycle of any length, such as a, b, c, a, appears once. A line says where
	it went back, and how often. The time of the inner a then counts for a, and
	no longer for b and c.

*--fold-interpreter*
	Hide the native functions of libpython and of the python executable, which
	*record --interpreter* adds, as *-H* would. Builtins under their Python
	names stay.

*--srcline*
	Add each function's file and line. Functions that share a name always have
	them, and a number too if they share a line.

*--format* text|json
	What to write.

# JSON

The document has *version*, *complete*, *gaps*, *total_ns*, *times*, *tracer_ns*
and *nodes*. By default its times are recorded, and those of the text net. With
_func_ it has *functions* in place of *nodes*, each with *id*, *name*, *kind*,
*file*, *line*, and the lists of nodes *callers* and *callees*.

A list of nodes is flat, in the order of the text. A node has *depth*, *parent*
(a position in the list, or null), the same five members for its function,
*calls*, *resumes*, *total_ns*, *net_total_ns*, *inherited_ns* and, except among
callers, *self_ns* and *net_self_ns*. Where a cycle was folded there is a node with no calls and no
time, whose *folded* counts the calls and resumes that went back.

With *--min-share*, the document has *min_share_percent*, and each node has
*pruned_ns*, *net_pruned_ns* and *pruned_paths*, the number of nodes left out at
any depth under it and not under one that is shown. Without _func_, the document
has those three too, for the outermost frames.

A tree in bytes has *total_bytes*, *self_bytes* and *pruned_bytes* in place of all
times. The document then has *weight*, and *memory* as in *xtrace-report*(1).

# EXAMPLES

```
xtrace graph --min-share 1 --fold-recursion
xtrace graph shop.Cart.add -D 3
xtrace graph --at-peak --own-code
xtrace graph --own-code --format json
```

# SEE ALSO

*xtrace*(1), *xtrace-export*(1)
