xtrace(1)

# NAME

xtrace - trace the Python, R and native function calls of a program

# SYNOPSIS

*xtrace* _command_ [_options_]

*xtrace* [_options_] *--python* _script_ [_arguments_]

*xtrace* *--help* | *--version*

# DESCRIPTION

xtrace records every entry to and exit from a function, in all the threads and
child processes of a program, and shows them as one call tree. It traces
CPython 2.7 and 3.6 to 3.15 and R as they are, the C functions that those call by
name, and native code that was built with *-pg* or *-finstrument-functions* or is
patched with *-P*. It runs on x86-64 and aarch64; the aarch64 port is tested only
under emulation.

# COMMANDS

*record*
	Run a program, or attach to a running one, and record its calls. See
	*xtrace-record*(1).

*live*
	Record to a temporary directory, then replay. The word may be left out when
	the next one is an option or contains a slash. See *xtrace-live*(1).

*summary*
	Show on one screen where the time went, and what looks wrong. See
	*xtrace-summary*(1).

*replay*
	Show the calls in time order. See *xtrace-replay*(1).

*report*
	Add up calls and times. See *xtrace-report*(1).

*graph*
	Show the merged call tree, or a function's callers and callees. See
	*xtrace-graph*(1).

*slowest*
	List a function's slowest calls, and show why the slowest was slow. See
	*xtrace-slowest*(1).

*annotate*
	Show a function's source, with the hits and times of each line. See
	*xtrace-annotate*(1).

*waits*
	Show what threads and functions waited for. See *xtrace-waits*(1).

*whatif*
	Predict what making a function faster would gain. See *xtrace-whatif*(1).

*view*
	Write a page with a timeline and flame graphs. See *xtrace-view*(1).

*tui*
	Browse the graph and the report in a terminal. See *xtrace-tui*(1).

*export*
	Write the trace for another tool. See *xtrace-export*(1).

*sql*
	Run a query over the calls. See *xtrace-sql*(1).

*usage*
	List what one package calls in another. See *xtrace-usage*(1).

*diff*
	Compare two traces or baselines. See *xtrace-diff*(1).

*check*
	Fail if calls have risen above a baseline or a budget. See *xtrace-check*(1).

*stacks*
	Show what each thread and task is doing. See *xtrace-stacks*(1).

*top*
	Show a live table of calls and times. See *xtrace-top*(1).

*info*
	Show the command, its processes and threads, and any losses. See
	*xtrace-info*(1).

*merge*
	Copy several traces into one that stands alone. See *xtrace-merge*(1).

*ctl*
	Start, stop or take a snapshot of a running recording. See *xtrace-ctl*(1).

*completion*
	Print a completion script for bash or zsh. See *xtrace-completion*(1).

# COMMON OPTIONS

Options end at *--*, or at the first word that is not one. A command that reads
for more than half a second shows its progress on a terminal. An option that
holds one value takes the last that it is given, with a warning if that replaces
another.

*-d*, *--data* _dir_
	The data directory. The default is _xtrace.data_. A reading command takes
	several, or a folder of them, as one trace; see SEVERAL TRACES.

*--times* net|recorded
	Whether a reading command takes the tracer's cost off the times. See TIMES.

*--no-samples*
	Read a trace from *record --sample* as if it had no samples. See SAMPLED FRAMES.

*--color* auto|always|never
	When to use colour. *auto* means on a terminal, unless *NO_COLOR* is set.

*--no-pager*
	Write straight to the terminal.

*-h*, *--help*
	List the command's options, with examples.

# ON A TERMINAL

A table is fitted to the terminal's width. If need be, its least useful columns
are dropped, never the one that it is sorted by, and a note names them. Then paths
lose their first folders and long names their middle, where an ellipsis stands. *graph*
also prunes a large tree. Output to a pipe or a file is always whole, so add
*| less -S* to see everything.

# FILTERS

The reading commands take all of these, except for *whatif*, *stacks* and *top*,
whose pages list those that they take. *record* takes the first five, and they
select the same calls there. A frame that is left out adds its time to the
self time of the nearest frame that is shown. Patterns may be repeated.

*-F*, *--filter* _pattern_
	Only these functions and what they call.

*-N*, *--notrace* _pattern_
	Not these functions, nor what they call. This wins over *-F*.

*-D*, *--depth* _depth_
	At most this many levels, counting frames as they are shown.

*-t*, *--threshold* _time_
	Only calls that take at least this long, never finished or contain a mark.
	This goes by recorded times. A time has a unit: ns, us, ms, s, m or h.

*--match* glob|regex
	Patterns are globs on the whole name, or POSIX extended regular expressions
	on any part of it. One that matches no function gets a warning when reading.
	Wherever a pattern or a name matches nothing, the message suggests the nearest
	names, allowing for typos, case, a missing or wrong module, and a part of a name.

*-H*, *--hide* _pattern_
	Hide these functions, but keep what they call.

*-C*, *--path-to* _pattern_
	Only these functions, and the calls that lead to them. What they call is left
	out, so a caller's count says how many of its calls got there. Marks, waits and
	lines are shown only directly in these functions. With *-t*, their own calls must
	take that long. One that *-D*, *-H*, *-L* or *--own-code* hides still brings in
	its callers. A coroutine leads there only in some of its runs, unless *--awaits*
	makes it whole.

*-L*, *--file* _path_[@hide]
	Only the functions of this source file, or of the files in this folder. With
	*@hide*, all but those. Like *-H*, it decides on each function alone, whatever
	calls it. _path_ is a glob on any run of whole names in the file's path, such as
	*db.py*, *shop/views* or *'\*.c'*. A builtin goes by the file of its library, and so
	does a native function without DWARF. A region has no file.

*-r*, *--range* _from_~_to_
	Only this part of the run, counting from its first event. Either end may be
	left out. Frames are clipped to the range, and one that began before it is
	not counted as a call.

*--during* _region_
	Only the time from the first entry to the last exit of the region with
	exactly this name. That takes in every thread of the processes that entered
	it, and of those that they started meanwhile.

*--call* _id_
	Only this call and what it calls. *xtrace-slowest*(1) gives the ids. If the
	trace has coroutines or greenlets, this implies *--awaits*.

*--awaits*
	Show the logical tree; see AWAITS. The other filters then go by that tree.

*--tid* _tid_[,...], *--pid* _pid_[,...]
	Only these threads, or these processes. An id that several had takes them all,
	with a warning; _id_#_number_ takes one. See IDS.

*--own-code*
	Only the project's functions, and the functions that they call directly. See
	*--project* in *xtrace-record*(1).

*--all-frames*
	Show the frames of importlib and zipimport and the builtins that they call,
	instead of one *<import>* for each run of them, and those that *--harness*
	hides.

# AWAITS

A coroutine runs in several pieces, and each is ordinarily a frame of its own,
beneath the event loop. *--awaits* shows what the program means instead:

- Each call is whole, from its first entry to its last exit. A generator, also an
  asynchronous one, still has a frame for each item.
- The time for which it was suspended is a frame named *<await>*, of the kind
  await, in the call that awaited.
- Work that a call hands on is shown beneath it: tasks of asyncio, uvloop, anyio
  and trio; jobs for their worker threads and for a ThreadPoolExecutor; threads;
  greenlets; and what Django passes between threads and its loop.
- Where trio resumes a task through a generator's *send*, that call comes after
  the *<await>*, and has no time of its own.

Such work lies in the innermost call that was open at the hand-off and that lasts
until the work ends. If that call is waiting for it, as in *gather*, the work is
inside the *<await>*. If no call lasts so long, it is an outermost frame, or stays
in its worker. A greenlet that a coroutine makes and switches to, as SQLAlchemy
does, is shown like a plain call, with its awaits inside.

Work that is handed on runs beside its host, so children may add up to more than
their parent, and self times to more than the run took. An *<await>* keeps as self
time what no work beneath it covers. The loop's or the worker's own frames keep
their totals, but not that work's self time.

*replay* gives such work last in its host, with the thread that ran it, so time
may go back there. Timelines give it a track of its own. *--tid* chooses the thread
of the outermost frame. Waits and CPU times are left out, and *xtrace waits* always
goes by threads.

The events are sorted in a temporary file of 8 bytes each, in *$TMPDIR*. A trace
that was recorded with *-t* lacks short runs, and is refused. In one from the first
release, only asyncio's tasks and greenlets are whole, and none lies in the call
that made it.

# TIMES

*Recorded* times are those that the clock gave. *Net* times have the tracer's
cost taken off: that of each call, shown or filtered out, and the runtime's own
slow work. No net time is negative, and net self times add up to the net total.
A line says how much was taken off, and its share of the recorded time.

[[ *Output*
:[ *Default*
|  The text of summary, slowest, report, annotate, graph, diff and top; summary's and diff's Markdown; tui; view's tables and flame graphs
:  net
|  JSON, CSV, sql, and the profiles and the database of export
:  recorded
|  The durations of replay and live; the time rules of check
:  recorded
|  Timestamps, timelines and waits
:  always recorded

Where *--times* can have no effect, the command says so on standard error. That
is the case in *info*, *usage* and *whatif*, and for a trace from a release that
did not measure its cost, whose net times are the recorded ones. Such a trace is
compared with a newer one by the recorded times of both.

The JSON of *report*, *graph* and *diff* says in *times* which it has. *tracer_ns*
is what net times take off, and rows have *net_total_ns* and *net_self_ns*.

For people, *~* marks a rough figure: more was taken off it than is left.

## The sampled clock

With *record --clock sampled*, calls and their order are exact, but times are
estimates, and every view says so. A total's relative error is about
1 / sqrt(total / period), so *~* also marks one of up to 25 periods. A single
call is timed within a millisecond or two, and a shorter one is shown as *<1 ms*.
A *-t* below that gets a warning.

Such a trace's JSON has *estimated*, which is false if calls were so few that
every event read the clock, and *sampling*:

*period_ns*
	The time between two samples.

*resolution_ns*
	Below this, the time of a single call says nothing. That holds for a
	minimum, a median, a percentile and a maximum too.

*sampled_ns*
	For how long times came from samples.

*misses*, *longest_miss_ns*
	How often a sample came late, and by how much at most. No call is lost, so
	this is not a gap, but a call's time may be off by that much.

*final*
	False if the recorder did not see the end. The last three may then be out of
	date.

# SAMPLED FRAMES

In a trace from *record --sample*, the native functions that a traced call ran are
frames of the kind *sampled* beneath it. *summary*, *report*, *graph*, *tui*, *view*
and the profiles of *export* show them. Timelines, comparisons, *check* and the
other commands have only the traced calls.

A sampled frame has no calls. People see the word *sampled* in place of the count,
JSON has null, and CSV an empty cell. Its time is an estimate, with a relative error
of about 1 / sqrt(samples).

The frames beneath a call path divide up its self time, so no traced total changes.
What no sample accounts for stays self time: the interpreter's work, time off the
CPU, and time in the kernel unless that was sampled. Samples that overlap, as those of
a pool's threads do, share that time equally. Their whole CPU time is in *report*'s
*CPU* columns, and is what *perf*(1) shows.

*<thread* _name_*>*
	The work of threads that have no traced call open, such as OpenMP's or rayon's.
	Threads whose names differ in a closing number are one, with *N* for it. One
	that has only its creator's name also has the library that it began in.

	The work lies beneath the call of another thread that was clearly waiting for
	it. That is a call that runs code of the same binary, or else a compiled one
	that is blocked in a join or for no known reason. If two calls fit equally
	well, neither gets it.

*<unattributed>*
	The outermost frame of all other work, which includes the main thread's start
	and exit. Its time is CPU time, and adds to the trace's total.

*<spinning>*
	The runtime of a known pool was waiting or looking for work. This has CPU time,
	but none of its caller's time. A parked thread has no samples at all.

*<cut off>*
	The outer part of these stacks could not be found. The traced frame above is
	still exact.

Names lack the arguments of templates and generics, so the instances of one are
one function. *qualname* has the whole name, if there is only one. The frames that
only start a thread or hand out its work are left out, as are those inside
*<spinning>*, unless *--all-frames* is given.

*-F*, *-N*, *-H*, *-L* and *-D* treat sampled frames as any others, and *-t* goes by a
call path's total. *--tid* keeps the work that other threads did for the chosen one.
*--own-code* and *-C* leave sampled frames out; *xtrace graph* _func_ gives the callers
of one.

# NAMES

A Python function is _module_._qualname_, without the module in the main script.
A module's body is *<module:*_name_*>*. Code that exec() or eval() runs from a
string is *<string:*_module_*>*, or *<string>* if its globals name no module. A
method that is generated from a string, as by dataclasses, namedtuple or attrs, is
named after its class, such as *Order.\_\_init\_\_*. From Python 3.8, a garbage
collection is *<gc:*_generation_*>*, unless the interpreter's own functions are
traced. *<dropped:*_name_*>* stands for the calls of a function that
*record --keep-slow* has dropped.

An R function is _package_*::*_name_, or _name_ outside any package. One without a
name is *<anonymous:*_maker_*>*, and an S4 method is _generic_*,*_class_. A routine
that R calls has its registered name, and patterns match its symbol too.

A C function that Python can call has its Python name, such as *sorted*,
*str.join* or *numpy.add*. Any other native function is its demangled symbol
without parameters, or _library_*+0x*_offset_ if it has none. Cython's symbols are
shown as dotted names, and Rust's without their hash, as in *shop::checkout*.
Symbols also come from separate debug files and *.gnu_debugdata*.

A function that its package exports from another module also has a *public name*,
such as *numpy.ones* for *numpy.\_core.numeric.ones*. Patterns and rules match either.
Text and exports show the public name, except for the standard library and the
project's own public modules. Baselines, *check* and *diff* keep to the name. So does
*name* in JSON and CSV, beside which is *public_name*; that is the name itself where
there is no other. Traces from earlier releases have no public names.

Two functions with one name stay apart, as do functions from one template whose
code differs.

A thread has the last name that the program gave it, through threading.Thread,
*pthread_setname_np*(3) or *prctl*(2), or else the kernel's.

Where an earlier release named a function otherwise, the trace has that *former
name* too. Patterns match either name, and a baseline from that release is judged
by the former one.

[[ *Name*
:[ *Former name*
|  Order.\_\_init\_\_
:  \_\_create_fn\_\_.<locals>.\_\_init\_\_
|  Point.\_\_new\_\_
:  namedtuple_Point.<lambda>
|  <string:shop>
:  <module:shop>
|  shop::checkout
:  The symbol with its hash, or still mangled
|  numpy.add.reduce
:  numpy.ufunc.reduce
|  A Numba function's own name
:  \_dispatcher.Dispatcher.\_\_call\_\_
|  torch.ops.aten.mm
:  mm
|  A name from .gnu_debugdata
:  The library and an offset

Control characters in names are shown as escapes. So is a byte that is not
UTF-8, in every format.

# TASKS AND GREENLETS

From Python 3.7, each asyncio task and each greenlet has a *lane*: its name, the
place that created it, and the frames that ran in it. A task's frames lie inside
those of its event loop. A greenlet switch suspends the whole of one stack and
resumes the other; a thread's main greenlet has no lane. Suspended time is in no
function's total.

A task has the name that it had at its first step. A greenlet is named after its
class. The creator is the nearest function outside asyncio, anyio, gevent and
eventlet. A task has no lane while its outermost coroutine is left out by the
recording's filters.

# IDS

A pid or tid is the one that the process or thread saw itself. It need not be
unique: the kernel gives ids out again, and each PID namespace has its own
process 1. So the trace numbers its processes and threads, and a process keeps
its number through exec. JSON and CSV have those numbers as *process* and
*thread*, beside *pid* and *tid*. Text shows an id that is shared as
_id_#_number_, such as 1#7.

# SEVERAL TRACES

A reading command reads all that *-d* names as one trace. A folder stands for the
data directories up to three levels beneath it, less those named _old_ or _\*.old_.
A snapshot or a copy of a recording that has been read is left out, with a warning.
*top* reads only one data directory.

Functions are the same if their names, lines and files are. A file counts from the
top of its project, its package or the standard library, so those may be in other
folders on other hosts. Ids may collide; see IDS. A native function is the same only at
the same address in its binary. A data directory that cannot be read is a gap, and so is
a rank of the job that no trace has. The traces are opened one after another, and their
calls are then added up on all cores.

Each recording notes its host's wall clock as it starts, and that puts them all on one
timeline. Durations do not depend on it, but the order of events on different hosts
does. So a command says how far the hosts' clocks may differ: by the sum of the
two largest errors that their time services, such as NTP, allow for. JSON has this as
*clocks*, with *hosts*, *offsets* and *error_ns*. That is null if a clock was not
synchronised, or if xtrace ran under a seccomp filter and so did not ask.
It is 0 if offsets with no stated error alone decide.

*--clock-offset* _host_=_time_
	That host's wall clock was ahead by this much, such as *node2=1.5ms*, or behind,
	as in *node2=-20us*. It may be repeated. A folder may have such lines in a file
	named _clock-offsets_, which the option overrides. Only that of the folder which
	*-d* names is read. An offset may end with its
	error, as in *node2=1.5ms+-40us*, which then counts towards *error_ns*.
	*whatif* and *stacks* lack the option, and go by that file alone.

If a trace has ranks or several hosts, a process is shown with its place, as in "4242
(rank 3 on node1)", and JSON has *host* and *rank* beside its threads' *pid* and *tid*.
The text of *replay* lists its threads' places at its end.
JOBS in *xtrace-record*(1) says how to record such a trace.

An option that changes what can be shown holds for the whole: the largest *record -t*
applies to all, and net times or waits need all the traces to have them.

# LOSSES

A trace is exact, or it says what it lacks. Each reading command then warns on
standard error, and its JSON has *"complete": false* and a list of *gaps*, each
with a *reason*, a *pid* and a *process* (0 if not known, or if no one process is
concerned) and whether it was *requested*. A requested gap, such as a pause or
*--keep-last*, is warned of too, but leaves the trace complete. The trace of a program that crashed or was killed is complete.
One that is still being recorded can be read, but is not complete.

*unchecked_events*, if present, counts events that the recorder did not store,
which have no checksum.

# EXIT STATUS

Reading commands give 0 for success, 1 for a failed *check*, and 2 for bad usage,
a trace that cannot be read or output that cannot be written. For *record* and *live*, see
*xtrace-record*(1).

# ENVIRONMENT

*PAGER*
	The pager for output to a terminal. The default is *less*; empty means none.

*COLUMNS*
	The width to fit tables to on a terminal, in place of the terminal's own.

*NO_COLOR*
	Turns colour off.

*TMPDIR*
	Where temporary files go: the traces of *live* and *top*, the database of *sql*,
	the events that *--awaits* sorts, and the copy that *check --against* runs.

*XDG_CACHE_HOME*
	Where the analysis of each binary is kept; see FILES in *xtrace-record*(1).

*XTRACE_RANK*, *XTRACE_RANKS*
	A process's rank and the size of its job; see JOBS in *xtrace-record*(1).

*XTRACE_RUN*
	Set in a traced program. A child that is given it empty is not traced.

*XTRACE_KEY*
	A secret that is set in a traced program. After a change of user or root, the
	program gives it to the recorder to get the trace's files. Keep it out of logs
	while the recording lasts.

# EXAMPLES

```
xtrace record --python app.py
xtrace summary
xtrace report --sort self --top 20
xtrace replay -F 'shop.checkout' -t 1ms
```
