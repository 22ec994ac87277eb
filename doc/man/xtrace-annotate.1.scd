xtrace-annotate(1)

# NAME

xtrace-annotate - show a function's source, with the hits and times of each line

# SYNOPSIS

*xtrace annotate* [_options_] [_func_]

# DESCRIPTION

Prints the source of each function that _func_ means, up to the 20 that took
longest. _func_ is an exact name, or else a pattern as for *-F*. Without it, all
the functions that were recorded with *--lines* are shown. If there is nothing to
show, the command says how to record it, and the status is 2.

*HITS*
	How often the line began, as *sys.settrace* counts. Each turn of a loop
	that stays on one line is a hit, and so is each return to a line of a
	statement that spans several.

*TOTAL*
	The time from each of those moments to the function's next line, with all
	that the line called. The totals add up to the function's in
	*xtrace-report*(1). In a recursion, each moment counts only for the line of
	the innermost call.

*SELF*
	The total, less the calls that the trace shows. It is left out if no line
	made any.

*PER HIT*
	The total, divided by the hits.

*SUSPENDED*
	The time from each *yield*, *await* or greenlet switch on the line until
	the function went on. It is no part of the total, and calls that wait at
	the same time each count in full. It is left out with *-t*. With
	*--awaits*, a coroutine's suspended time is part of its lines' totals
	instead.

*SHARE*
	The line's part of the function's time. A line with 10% or more has a bar,
	and on a terminal a colour.

A nested function, a lambda and a generator expression are functions of their
own, and so is a comprehension before Python 3.12. Their time counts for the line
that calls them. Their own lines need a pattern that matches them too, such as
*--lines 'shop.checkout\*'*.

A call that goes on from a fork, a pause or the start of a *--keep-last* trace is
on no line until its next one begins. A note below the table gives that time.

## From call sites

For a function without lines, a trace from *record --call-sites* gives the calls
that each line made, as *CALLS*, *TOTAL* and *PER CALL*. That works for native and
Cython functions too. The function's own time is then on no line.

## The source

The trace has no source, so the files are read where they were. A byte order
mark, any line ends and a Python coding line are understood. Control characters
are shown as escapes.

If a file has been modified since the recording began, a note says so. If it is
missing, or no longer has the function on its lines, the figures are shown with
line numbers alone.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, the filters, colour and the pager. The filters
choose the calls whose lines count: *-F* those made below a function, and *-t* those
that took long enough.

*--format* text|json
	What to write.

# JSON

The document has *version*, *complete*, *gaps*, *times*, *tracer_ns* and
*functions*. By default its times are recorded, and those of the text net.

A function has *id*, *name*, *kind*, *file*, *line*, *calls*, *resumes*, *total_ns*,
*unplaced_ns* (the time that is on no line), and these:

*basis*
	"lines" or "call_sites".

*source*
	"current", "newer" (modified since the recording began), "different" (the
	function is no longer there) or "missing".

*lines*
	The rows of the text. Each has *file*, *line*, *hits*, *calls* (those that the
	line made), *total_ns*, *self_ns*, *suspended_ns*, *net_total_ns*, *net_self_ns*
	and *text*. From call sites, the hits and the self and suspended times are
	null. *text* is null where no source is shown.

# EXAMPLES

```
xtrace record --lines shop.Cart.add --python app.py && xtrace annotate
xtrace annotate shop.Cart.add -F shop.checkout
xtrace annotate 'shop.*' -t 100ms --format json
```

# SEE ALSO

*xtrace*(1), *xtrace-record*(1), *xtrace-graph*(1)
