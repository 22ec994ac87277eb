xtrace-summary(1)

# NAME

xtrace-summary - show on one screen where the time went, and what looks wrong

# SYNOPSIS

*xtrace summary* [_options_]

# DESCRIPTION

Prints findings, a pruned call tree, idle time and the functions with most self
time. The text fits 60 lines of 100 columns, or of a terminal's width down to 80.
Counts are exact. Text and Markdown have net times by default, and JSON recorded
ones; see TIMES in *xtrace*(1).

*Busy* time is the time in calls, less idle time, added up over threads. It
includes what a request waits for. With *record --sample* it also has the samples
outside every call, such as the interpreter's start-up, and the heading says how
much that is. So it can exceed the length of the run, which goes by calls.

If the trace has coroutines or work that was
handed to other threads, the summary is of the tree that *--awaits* shows.

# THE CALL TREE

A row with a file and a line is a function of the project; see *--project* in
*xtrace-record*(1). Its recursion and its comprehensions are folded into it. If
none of the project's code ran, the busiest package is shown in its place.

\[django\] QuerySet.get > sqlite3.Cursor.execute (40x)
	A run of library frames: the packages that it is in, the function that was
	called, and what it ends in. That is the frame that calls the project, or
	else a query or another round trip, or else the deepest frame that has much
	of the time. The row's figures are those of the whole run. The number of
	calls of the last function follows if it is another.

<import> numpy, pandas
	Imports, and the packages that took longest.

(12 more)
	The siblings that have no row, together.

(8 deeper) _name_
	So many rows are left out above this one, each of which passes nearly all
	its time on to the next. This happens only where there is no room for them.

(concurrent) _name_
	Its calls overlap, so they add up to more than the row that they are in.

A row needs 1% of the busy time outside imports. If the project's tasks were still
suspended at the end, two lines above the tree say so.

# SAMPLES

With *record --sample*, a row has beneath it the three sampled functions with most
time in it. There, libc and code without names count for the function that called
them. The list of functions has plain self times. A last table
has the CPU time of the threads without traced calls: for the call that they worked
for, unattributed, or spinning. See SAMPLED FRAMES in *xtrace*(1).

Without samples, a line points to *--sample* if up to five compiled functions from
outside the standard library have 250 ms and half of the time outside imports, in
calls of 1 ms or more on average.

# MEMORY

With *record --memory*, the heading has the heap's totals, and a last table the four
*holders* that had most, at the high-water mark or at the end. A holder is a function of
the project, with the library code that it calls. Imports are one holder. See MEMORY in
*xtrace-report*(1).

# IDLE TIME

Idle time is spent waiting for work. It is known by the names of the blocking
functions and by their callers, so it needs no *record --waits*.

[[ *Caller*
:[ *Idle*
|  A server's, an event loop's or a pool's own code
:  Any wait between its jobs
|  Other library code that the project did not call
:  Any wait but a read or a round trip
|  The project's lasting code, such as main() or a thread's target
:  A wait for a queue, an event, a thread or a child; its own select or epoll; the repeated sleep of a thread's target
|  A request, a test, a job, or a coroutine that blocks
:  Nothing
|  Any other
:  accept, a wait for a signal, and input()

uvloop and gevent wait where no call shows, so all the self time of their loops
counts as idle, though some of it is work. A blocking function that xtrace does
not know counts as busy, as does a wait in a native function whose calls of libc
are not traced. With *record --waits*, such waits for other threads, and polls,
are judged as those above, unless the trace has coroutines.

# FINDINGS

Each has a command that shows more, with the summary's own *-d*, filters and
*--times*. One cause gives one finding, and there are at most three of a kind. A
straggler comes first, then leaks, then the longest, and imports last. Shares below leave out the
libraries' imports, except for those of the last two kinds.

*Straggler* (straggler)
	One rank of a job has more work than the median of the others: by 10 ms, by a
	fifth, and by 5% of its own time. Work is the time that is not spent waiting for
	other ranks; see RANKS in *xtrace-report*(1). The finding names the innermost
	function with half of the extra time, and one of the project's if it can. In JSON
	it has *host* and *rank*, and *count* is the number of ranks.

*Leak* (leak)
	With *record --memory*: a function retains 250 kB or more that grew steadily. Its own
	blocks, and those of each library function that it calls, are judged apart. They
	must come from eight calls or more, or from a loop of fifty turns with calls between
	them. Some must be from the first tenth of the growth. Its first quarter must have
	5% of them, and each of the others 14%. The growth must last for a tenth of the
	process's work, and for three quarters of the work from its start on. Work is
	measured by calls or by time.

	So imports, a table that is loaded early, a cache that has filled up and one that
	evicts are no leaks. A cache that is still filling at the end, or a result that is
	built until then, cannot be told from one. Nor can garbage that has yet to be
	collected. A leak in one early phase is found with
	*-F* or *--during*. One block that is enlarged counts too. Nothing is found
	if events are lost, or in calls that *-t* leaves out.
	After *record -p*, the resident size must have grown too. In JSON
	the finding has *retained_bytes*, and *count* is the function's calls.

*N+1* (n+1)
	A loop within one call of the project's function makes ten or more round
	trips: queries, HTTP requests or commands. A function of the project counts
	as one if it mostly reads a socket or a pipe, if its name begins with the word
	query, fetch or sql, or if it mostly sleeps and has a name such as get_user
	or load, since that is how a test stands in for a store.
	The loop has a fifth of its caller's time outside imports, and 1% of all. A
	loop that takes its turns from a queue or a socket is none, nor is one that
	sends requests through Flask's or Django's test client. With *record --call-sites*, the
	finding has the loop's line, and the project's last line on the way to the
	round trip.

*Blocked loop* (blocked-loop)
	A coroutine of the project ran for 100 ms without awaiting, or for 50 ms in
	a function that blocks. Shorter calls of such a function count if they take
	5 ms on average and 100 ms in all. A coroutine is not judged if a filter leaves
	out an await of its own.

*Outlier* (outlier)
	Of ten or more calls of the project's function, one took ten times the
	median, and three times the 90th percentile. It was slower by 100 ms, or by
	20 ms and 5% of all the time. Time that imports, collections or a blocked
	loop explain does not count, and recursive functions are left out.

*Exceptions* (exceptions)
	The project's function caught a thousand exceptions from a tenth or more of
	its calls of another, and the two have 2% of the time. Those of iteration,
	attribute look-up and non-blocking I/O do not count. An exception that leaves
	no call, such as a KeyError that is caught where it is raised, is not in the
	trace.

*Garbage collection* (garbage-collection)
	Collections took 10 ms and a tenth of the time, or one in the project's
	calls took 100 ms.

*Slow imports* (imports)
	Imports took 100 ms and a fifth of the time. It names no package if little of
	that was in modules' Python code, as when an extension module is slow to load.

# JSON

The document has *version*, *complete*, *gaps*, *times* and *tracer_ns*, as that of
*xtrace-report*(1) does, and *command*, *wall_ns*, *busy_ns*, *idle_ns*, *calls*,
*processes* and *threads*. *awaits* says whether it is of the logical tree, and
*adopted* names the package that stands for the project, or is null.
*suspended_task_count* is the number of tasks that were still suspended at the end.

Each item of the four lists has *id*, *name*, *file*, *line* and *own*, which say
which function it is about. The first three are null if there is none.

*findings*
	*kind*, as in brackets above; *title*, *text* and *command*; *time_ns*, the time
	at stake; *cause*, the name of the function that is repeated, slow or raises;
	*count*, of those calls, stalls, exceptions, collections or modules; and
	*call_file*, *call_line*, *trip_file* and *trip_line*, the two lines of an N+1,
	or null.

*tree*
	At most 30 rows, depth first: *depth*; *kind*, which is frame, library, import,
	sampled or rest; *calls*; *total_ns*, without idle time; *others*, the number that the
	row stands for or that are left out above it; *libraries*; *ends_in* and
	*end_calls*.

*idle*
	At most ten waits: *waiter*, the name of the function that they are for;
	*calls*; and *idle_ns*.

*functions*
	The ten with most self time that is not idle: *calls* and *self_ns*.

With samples there is also *pools*, whose items have *name*, *threads*, *cpu_ns*,
*spinning*, and *charged_to*: the name of the call that they worked for, or null.

With memory there are also *memory*, as in *xtrace-report*(1), and *holders*, whose
items have *allocated_bytes*, *retained_bytes* and *peak_bytes*.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, *--no-samples*, the filters, colour and the pager.

*--format* text|json|markdown
	What to write. Markdown has every finding, and does not break lines.

# EXAMPLES

```
xtrace summary
xtrace summary -F shop.views.checkout
xtrace summary --format markdown >> "$GITHUB_STEP_SUMMARY"
```

# SEE ALSO

*xtrace*(1), *xtrace-graph*(1), *xtrace-report*(1), *xtrace-slowest*(1)
