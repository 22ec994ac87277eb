xtrace-report(1)

# NAME

xtrace-report - add up calls and times by function

# SYNOPSIS

*xtrace report* [_options_]

# DESCRIPTION

Prints a row for each function. In JSON and CSV, times are whole nanoseconds.
Text has net times by default, and the other two recorded ones; see TIMES in
*xtrace*(1). The choice holds for every column, and for the order.

*calls*
	Entries, whether or not they returned. A generator or coroutine counts one
	call when it first runs. A frame inherited through fork counts once.

*resumes*
	The later entries of generators and coroutines.

*total_ns*
	The time inside the function. Recursion adds to it once.

*self_ns*
	The same, less the time of the frames shown inside it. Self times add up
	exactly to the trace's own *total_ns*, which is the time of the outermost
	frames, summed over threads.

*min_ns*, *median_ns*, *p99_ns*, *max_ns*, *avg_ns*
	Of each call or resume on its own. The median and the 99th percentile are
	within 1%; the others are exact.

*elapsed_ns*, *max_elapsed_ns*
	The total and the longest call, counting each call from its first entry to its
	last exit. They add the time for which a coroutine, a region in one, or a
	greenlet was suspended, but not a generator's time between items. A terminal shows
	them if they differ from *total_ns* in any row, and a pipe with *--sort elapsed*.
	They are null in a trace with
	coroutines that was recorded with *-t*, and by line, import or argument they
	then need *--awaits*.

*inherited_ns*
	The part of *total_ns* in frames that were open when their thread's events
	began: each forked process goes on in its parent's frames, and a recording may
	begin inside a call. Such a frame is no call, so this time is not in *max_ns*
	or the others above. A server that forks three workers has one call of its
	main function, with a total of about four times its maximum. On a terminal
	such a total is marked \*, and *INHERITED* gives that part.

*cpu_ns*, *self_cpu_ns*
	Only for a trace from *record --waits* or *--sample*: the parts of *total_ns* and *self_ns*
	in which the thread was on a CPU. Where scheduler switches were not recorded,
	the time lost to preemption is shared evenly among the calls between two
	readings of the thread's CPU time. With samples, they also have the time of the
	threads that worked for the call, and so can exceed *total_ns*. Without *--waits*,
	they are estimates from the samples alone.

*allocated_bytes*, *self_allocated_bytes*, *retained_bytes*, *peak_bytes*
	Only for a trace from *record --memory*. See MEMORY.

*net_total_ns*, *net_self_ns*
	The total and the self time without the tracer's cost, whatever *--times* is.

*estimated*
	Only for a trace from *record --clock sampled*: whether the times come from
	samples.

Rows also have *id*, *name*, *module*, *qualname*, *kind* (python, r, builtin,
native, region, gc, await or sampled), *file* and *line*. A native function's *module* is its library, and its
*qualname* is its whole signature. *public_name* is the name under which its package
exports it, or else *name*. In JSON, a function that an earlier release
named otherwise also has *former_name*. A sampled function has no figures of calls;
see SAMPLED FRAMES in *xtrace*(1).

The JSON document has *version*, *complete*, *gaps*, *total_ns*, *wall_ns* (from
the first event to the last, as recorded), *times*, *tracer_ns* and *functions*.
CSV has the same columns. There, a cell that a spreadsheet would take for a
formula gets a leading apostrophe.

Tasks that were still suspended at the end are listed below the table. JSON then
has *suspended_task_count*, and in *suspended_tasks* the 10,000 that have waited
longest, with *name*, *pid*, *tid*, *since_ns*, *waited_ns* and *stack*, outermost
first.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, *--no-samples*, the filters, colour and the pager.

*-s*, *--sort* total|self|calls|avg|max|name|elapsed|cpu|self-cpu|allocated|self-allocated|retained|peak
	The order: largest first, or by name. The default is *total*. *cpu* and *self-cpu*
	are an error unless the trace is from *record --waits* or *--sample*, and the last
	four unless it is from *record --memory*.

*--at-peak*
	Only the rows that had blocks of their own live at the high-water mark, with the
	column *SELF-PEAK*. The default order is then *peak*.

*--top* _n_
	Only the first _n_ rows.

*--group-by* function|module|package|kind|thread|process|rank|host|task|line|import|argument:_name_
	Add up by this instead. A frame inside another of its own group adds nothing
	to the group's total. JSON then has *group_by* and *groups* in place of
	*functions*, and the rows of threads and processes have *pid* and *tid*, and
	*process* and *thread*, which no other row has. See IDS in *xtrace*(1).

	*package* is the top-level package. Compiled code that names none belongs to
	the package that ships its binary, or else to the binary.

	*rank* and *host* are for a job. See RANKS.

	With samples, a thread that made no traced call has a row too. Its time comes out
	of the self time of the thread that it worked for. The groupings below leave
	samples out.

	*task* gives a row for each asyncio task and greenlet, and one for each
	thread's other frames. *total_ns* is then the time that it ran, and
	*suspended_ns* the rest of the time from its first event to its last. *kind*
	is task, greenlet or thread; *creator*, *file* and *line* say where it was
	made.

	*line* needs a trace from *record --call-sites*. It gives a row for each line
	that made calls, with the figures of those calls; the line's own work is not
	in them. Rows have *file*, *line* and *caller*, the function that the line is
	in. Calls without a line share the row <no line>. With *--own-code*, the rows
	are the project's lines, and <outside the project> has the calls into it.

	*import* gives a row for each module that was imported. See BY IMPORT.

	*argument:*_name_ gives a row for each value of an argument. See BY VALUE.

*--format* text|json|csv
	What to write.

# MEMORY

With *record --memory*, each block is charged to the innermost frame that is shown
where it was allocated, whichever thread freed it. So a filter moves a hidden call's
bytes to its caller, as it does its time. Every grouping has these columns:

*allocated_bytes*
	All that the function and its callees allocated, freed or not. Recursion adds
	to it once. *realloc* counts as a new block of the whole size.

*self_allocated_bytes*
	The part that it allocated itself.

*retained_bytes*
	The part of *self_allocated_bytes* that was still live when the program's own
	code ended, before Python tore its modules down. In other programs, it is what
	was live at the exit, or at the end of the recording. A process that calls exec
	retains nothing from before. Garbage that has yet to be collected counts as live.

*peak_bytes*
	The part of *self_allocated_bytes* that was live at the high-water mark: the
	moment at which the heaps of the processes shown were largest together. *--pid*
	gives one process's own.

*xtrace-graph*(1) has the last two with callees included. The row *<outside calls>*
has what threads allocated while they had no frame, such as a library's worker threads,
and in outermost frames that are too short for *-t*. A forked child's heap starts empty.

With *-r* or *--during*, only the blocks allocated in that time are charged, and the
high-water mark is the highest in that time. Retained blocks are still those live at
the end. The rows may then add up to less than the heap's peak and retained size.

Blocks smaller than *record --memory-step* are sampled. A size that rests on so few
samples that it may be 10% off is marked *~*. Notes above the table say this, and what
else the sizes lack: lost events, a pause, *--keep-last*, or a process that was killed.
One also says if much of a heap was never resident, as when it is only reserved.
After lost events, every retained and peak size is marked. With CSV, the notes go to
standard error.

JSON has the member *memory*. It is about whole processes, and so only *--pid*, *--tid*
and the time range change it:

*allocated_bytes*, *retained_bytes*, *peak_bytes*, *peak_ns*
	The totals, and the size and time of the high-water mark. Each process retains at
	its own end, so several may retain more than their peak.

*step_bytes*, *sampled*, *lacks_frees*, *notes*
	Below which size blocks are sampled, and whether any are; whether events are lost,
	so that freed blocks may seem live; and the notes.

*processes*
	For each program that a process ran: *pid*, *process*, *command*, its own four
	figures as above, *peak_resident_bytes* over the whole run or null, and *finished*,
	which is false if it was killed or is still running.

# RANKS

In a trace of several ranks, each function's row has the spread of its total time
over them: *RANK-MIN*, *RANK-MEAN* and *RANK-MAX*, and as *SLOWEST* the rank with most.
A rank that never ran the function counts with 0. JSON and CSV have *rank_min_ns*,
*rank_mean_ns*, *rank_max_ns*, *slowest_rank*, and *ranks*, the number that have time
in it. A sampled function has no spread. These figures take a second pass over the
trace, and 8 bytes for each function of each rank.

With *--group-by rank*, a row has a rank's process and its children, and <no rank>
has the launcher. Ranks wait for each other, so their totals are alike. Compare these
instead, which both leave out imports, as mpi4py waits for the job while it loads:

*WAITING* (*waiting_ns*)
	The time in calls of MPI, mpi4py, torch.distributed, NCCL, Horovod or OpenSHMEM,
	in the rank's thread that has most of it. That includes the time to move data.

*WORK* (*work_ns*)
	The rest of that thread's time, sleeps and I/O included.

If no rank has such a call, all of a rank's threads are added up, and waiting is the
time in locks, queues, polls and reads of sockets and pipes. A native program's calls
of MPI are in the trace only with *record --libcall*.

Rows by rank have *host* and *rank*, and rows by host have *host*. If a trace has
ranks or several hosts, rows by thread, process and task have both too.

# BY IMPORT

*--group-by import* answers as *python -X importtime* does, for Python, extension,
builtin and frozen modules and for namespace packages. A row's total is the
cumulative time, from the search for the module to the end of its body. Its self
time lacks that of the imports in it.

```
xtrace record -c 'import shop'
xtrace report --group-by import --top 20
```

Rows have *imported_by*, the module whose import first made this one, or null, and
*failures*, the number of *calls* that raised. As in *-X importtime*, a package that
is loaded for _package_._module_ counts as imported by that module. A module has
one row for all processes. Unlike *-X importtime*, this also lists what
*importlib.import_module* loads, and lacks the interpreter's own start-up unless
it was recorded with *--startup*.

*-D* counts imports, so *-D 1* gives the outermost. *--own-code* keeps those that the
project's code makes.

A trace from the first release names only the modules that have a Python body; the
row <unnamed> has the self time of the rest. For Python 2 there are only the
bodies. A warning says so in both cases.

# BY VALUE

*--group-by argument:*_name_ counts the calls that were recorded with *-A* by the
value of that parameter. A builtin's arguments are *self*, *arg1*, *arg2* and so
on, and its keywords. If no call has the argument, the names that the trace has
are listed, and the status is 2.

```
xtrace record -A '*.CursorWrapper.execute' --value-size 4000 -m django test
xtrace report --group-by argument:sql --sort calls

xtrace record -A 'sqlite3.*.execute' --value-size 4000 --python app.py
xtrace report --group-by argument:arg1
```

A row's *name* is the value as *replay* writes it, and so on one line. *cut* is
true if the value lacks its end, and the row may then stand for several.

All other frames are as if hidden, so a row's self time is its total less that of
the calls inside that have the argument too. A call that passes its value on to
another function adds its time, but only the inner call is counted. A generator
or coroutine has only the time of its first step, unless *--awaits* makes its
call whole.

Beyond 100,000 values, or 32 MB of them, about 5,000 with most calls and 5,000
with most time keep their rows, with exact figures. The rest are *<other values>*.

# EXAMPLES

```
xtrace report --sort self --top 20
xtrace report --sort elapsed --own-code
xtrace report --sort self-cpu
xtrace report --sort retained --top 20
xtrace report --times recorded
xtrace report --group-by package
xtrace report --group-by line --own-code
xtrace report -F 'shop.checkout' --format csv > checkout.csv
```

# SEE ALSO

*xtrace*(1)
