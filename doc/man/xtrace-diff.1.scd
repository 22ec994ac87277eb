xtrace-diff(1)

# NAME

xtrace-diff - compare two traces or baselines

# SYNOPSIS

*xtrace diff* [_options_] _before_ [_after_]

# DESCRIPTION

Lists the functions, and then the caller -> function edges, that appeared,
vanished, or changed in calls or time, the largest change first. Each side is a
data directory or a baseline. Without _after_, it is the data directory of *-d*.

A change is _after_ less _before_, so a slowdown is always positive. Each row has
the call path on which it changed most. A baseline has no times or paths: against
one, only calls are compared, and the path is the trace's busiest. Where no trace
has the edge, the path follows the edges that changed most.

Functions are matched by their names as a baseline has them, so two with one name
are one row. Two traces are compared in all their frames. With *--own-code*, or
against a baseline, a trace is read as *xtrace-check*(1) reads it.

Text and Markdown have net times by default, and JSON recorded ones. If only one
trace knows the tracer's cost, both have their recorded times, with a warning. A
change is marked *~* if the longer time is rough, or if a sampled clock's error
could explain it.

Sides with different recording options get a warning, and so does a loss, or a
function that is the project's on one side and a library's on the other. Markdown
repeats these warnings.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, colour, the pager and the filters, which
apply to each side that is a trace. The frames of *record --sample* are not compared:
their time is in the self time of the traced calls.

*-s*, *--sort* calls|total|self
	The change to sort by. The default is *calls*; ties go by total time.

*--top* _n_
	Only the first _n_ functions and edges. The default is 20, or all in JSON.

*--time-tolerance* _percent_%+_time_
	List a row whose calls are the same only if its time moved by more than this.
	Either part may be left out. The default is 10%+1ms.

*--format* text|json|markdown
	What to write. In Markdown, all text from the program is in code spans.

# JSON

The document has *version*, *complete*, *gaps* (of both sides), *times*,
*tracer_ns*, *functions* and *edges*. If a side has a sampled clock, it also has
*estimated*, and *sampling* with *before* and *after*. What is not known is null.
A row has:

*status*
	appeared, vanished or changed.

*function*, *file*, *line*
	The file is relative to the project if it is inside it.

*caller*, *caller_file*, *caller_line*
	In an edge. They are null for an outermost frame.

*calls*, *total_ns*, *self_ns*, *net_total_ns*, *net_self_ns*
	Each has *before*, *after* and *change*, as *tracer_ns* does. An edge has no
	self times. The net ones are null if only one trace knows the tracer's cost.

*path*
	Names, outermost first. Only the last 24 are given, after "...".

# EXIT STATUS

0 whether or not the sides differ, and 2 if one cannot be read.

# EXAMPLES

```
xtrace diff xtrace.data.old xtrace.data
xtrace diff --own-code --sort self before.data after.data
xtrace diff --format markdown calls.baseline >> "$GITHUB_STEP_SUMMARY"
```

# SEE ALSO

*xtrace*(1), *xtrace-check*(1)
