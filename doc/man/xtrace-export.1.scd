xtrace-export(1)

# NAME

xtrace-export - write the trace for Perfetto, pprof and other viewers

# SYNOPSIS

*xtrace export* [_options_] *--format* _format_ *-o* _file_

# DESCRIPTION

Writes what the filters leave of a trace, with the counts and times of
*xtrace-report*(1). The file appears only once it is whole, so an export that
fails or is interrupted leaves an earlier one as it was.

Times are as recorded, unless a profile is given *--times net*. A profile with net
times says so, and so does every export of a trace whose times are estimated:

[[ *Format*
:[ *Where*
|  perfetto
:  the end of each process's name, and its labels
|  chrome
:  the end of each process's name, and *otherData*
|  speedscope
:  the end of each profile's name, and the members *estimated* and *sampling*
|  firefox
:  the end of each process's name, and the profile's further information
|  pprof
:  comments
|  callgrind
:  *desc* lines
|  pstats, folded
:  an entry with no calls and no time, whose name is the note
|  dot, flamegraph
:  a caption, and *~* before a rough figure

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, *--no-samples* and the filters. Sampled frames are
in all formats but the timelines and *sqlite*. In pprof, pstats, callgrind and folded, their names
end in *[sampled]*, and their counts of calls mean nothing.

*-o*, *--output* _file_
	Where it goes. The default, or *-*, is standard output. A name that ends in
	_.gz_ is compressed. A pipe or a device is written in place.

*--format* _format_
	One of those below. The default, *auto*, goes by the file's name, less any
	_.gz_.

*--no-waits*
	Leave the waits of *record --waits* out of *perfetto*, *chrome* and *firefox*.
	The other formats never have them.

*--weight* time|allocated|retained|peak, *--at-peak*
	As in *xtrace-graph*(1): *folded* and *flamegraph* then have bytes in place of
	nanoseconds. In *pprof*, it chooses the default sample type. What the sizes lack
	is told in the places above, and on standard error.

*--fold-recursion*
	As in *xtrace-graph*(1), for *pprof*, *folded* and *flamegraph*.

*--fold-interpreter*
	As in *xtrace-graph*(1), for all formats but the timelines.

# TIMELINES

These have every call, with its file and line, and regions, marks and the names
of processes and threads. Times count from the trace's first event. They are
streamed, so memory does not follow the length of the trace. It grows by about
70 bytes for each asyncio task or greenlet.

Timestamps are always real. A long stretch of the runtime's own work is a slice
*<xtrace>*, of category *tracer*, inside the call that it held up. It is not a call.

Viewers merge what has the same id. So where several processes or threads had one
id, all but the first get ids from 1000000000 up, in *waker_pid* and *waker_tid*
too. The name of such a process ends with its real pid, as in "(pid 1#7)".

Each asyncio task or greenlet has a track of its own, with its calls and with
*<suspended>* for the time between its runs. On the thread's track, a slice
named after it stands for each run, and has the place that created it.

*perfetto* (_.pftrace_, _.perfetto_, _.perfetto-trace_)
	For ui.perfetto.dev, and the smallest of these. A slice's category is
	its function's kind, or *task*, *greenlet*, *suspended* or *mark*. Its
	arguments say whether it is *inherited*, a *resume* or has a
	*clipped_start*; a slice with none of these is a call. They also say how it
	ended: *suspend*, *raised*, *unfinished* or *clipped_end*. Values from
	*record -A* and *-R* are text, as in *replay*: each argument under *args*
	by its name, and the result or the exception as *retval*.

	Each host that recorded is a machine, with a clock snapshot that ties the
	timeline to its wall clock, after any *--clock-offset*. A process's name begins
	with its rank and its host, if the trace has several.

	Each wait that *xtrace-replay*(1) shows is a slice of category *wait* inside
	the call that waited. It has the arguments *reason*, *state*, *off_cpu_ns*,
	*waker_pid*, *waker_tid*, *timed_out* and *approximate*, where they apply. A
	flow leads from an instant *wakes*, on the waker's track, to an instant
	*woken* at the slice's end; both are of category *wake*. A thread that waits
	or wakes has a track even if it has no calls.

	With *record --memory*, each process has the counters *Heap* and *Resident*, in
	bytes. Each keeps the highest, the lowest and the last size of 2000 intervals, so
	*-r* gives more detail.

*chrome* (_.json_)
	The same in Trace Event JSON, for chrome://tracing and others. A task or a
	greenlet is a thread there, with an id that no real one can have.

*speedscope* (_.speedscope.json_, _.speedscope_)
	A profile for each track. A mark is a frame that takes no time. It may need
	a temporary file, in *TMPDIR*. The format has no place for a call's values.

*firefox* (_.firefox.json_, _.firefox_)
	For the Firefox Profiler, profiler.firefox.com, in version 60 of its
	processed format. Each track is a thread there, and each kind of frame a
	category; its JavaScript filter leaves the Python frames. The format has
	samples and no calls. So every entry and exit begins a sample that weighs the
	time until the next: the call tree's times and the stack chart are exact, but
	a number of samples is no number of calls. A selected range takes whole the
	samples that begin in it.

	Marks are markers, with their stacks. Waits are frames, without arrows. The
	profile's further information lists the first 100 gaps. There are no values.
	Memory follows the number of call paths, and it may need temporary files, in
	*TMPDIR*.

# PROFILES

These add up all threads, and their memory follows the number of call paths.
Where a format knows functions by name alone, those that share one get their
file and line added, and a number too if they share a line.

*pprof* (_.pprof_, _.pb_)
	A sample for each call path, with the sample types *calls* and *wall*, its
	self nanoseconds. It is always compressed. With *record --call-sites*, a
	caller is at the line of its call, for *pprof -lines* and *-list*. Self time
	is at the function's first line.

	With *record --memory*, there are also the sample types *alloc_space*,
	*inuse_space* for the retained bytes, and *peak_space*.

*pstats* (_.pstats_, _.prof_)
	What cProfile saves, for Python's *pstats* module and SnakeViz. Unlike
	cProfile, it does not count a generator's resumes as calls.

*callgrind* (_callgrind.out\*_, _.callgrind_)
	For KCachegrind and *callgrind_annotate*, with the events *ns* and *Calls*.
	The outermost frames are called by *<all threads>*. A caller that only
	resumed or inherited a function shows as calling it once, though not in
	*Calls*. With *--inclusive* or *--tree*, run *callgrind_annotate* from
	outside the project, or it lists some functions twice. With
	*record --call-sites*, calls are at their lines.

*folded* (_.folded_, _.collapsed_)
	A line for each call path, with its self nanoseconds, for flamegraph.pl and
	inferno. A semicolon in a name becomes a colon, and a space before a number
	that ends one becomes an underscore.

*dot* (_.dot_, _.gv_)
	The call graph, for Graphviz. A box is darker with more self time. Boxes and
	edges have the attributes *calls* and *total_ns*, and boxes *self_ns*.

*flamegraph* (_.svg_)
	A flame graph, coloured by kind. In a browser, a click zooms, Escape zooms
	out and / searches. Paths with less than 1/20000 of the time are not drawn,
	and the picture says how many.

In *pstats*, *callgrind* and *dot*, a recursive call adds no total time to its
edge. *pprof* and *folded* spell out each path, so beyond 2000 levels they fold
recursion and then cut what is still too deep, with a warning.

# TABLES

*sqlite* (_.sqlite_, _.sqlite3_, _.db_)
	An SQLite database with a row for each call, and the tables that
	*xtrace-sql*(1) describes. It follows *--times* and *--awaits*, and its tables
	*gaps* and *info* say what it lacks. It is made in *TMPDIR*, and then copied.

# WARNINGS

An export that its viewer is not likely to open is still written. A warning
then names a *-t* that would make it small enough. Perfetto's limit on depth
gets one too.

[[ *Format*
:[ *Warning above*
|  perfetto
:  5 million frames, or 255 levels
|  chrome
:  256 MB, or 255 levels
|  speedscope, firefox, pprof, folded
:  256 MB, before compression
|  dot
:  1000 edges
|  flamegraph
:  100000 frames

# EXAMPLES

```
xtrace export --format perfetto -o trace.pftrace.gz -t 10us
xtrace export -o trace.db && sqlite3 trace.db .schema
xtrace export -o flame.svg --fold-recursion
xtrace export -o heap.pb.gz --at-peak && go tool pprof -top heap.pb.gz
xtrace export -o calls.pb.gz && go tool pprof -sample_index=calls calls.pb.gz
xtrace export --format dot --own-code | dot -Tsvg > calls.svg
```

# SEE ALSO

*xtrace*(1), *xtrace-graph*(1), *xtrace-sql*(1)
