xtrace-record(1)

# NAME

xtrace-record - run a program and record its calls

# SYNOPSIS

*xtrace record* [_options_] *--python*[=_exe_] _script_ [_arguments_]

*xtrace record* [_options_] *-m* _module_ | *-c* _code_ [_arguments_]

*xtrace record* [_options_] [*--*] _command_ [_arguments_]

*xtrace record* [_options_] *-p* _pid_ [*--duration* _time_] [*--children*]

# DESCRIPTION

Runs the program with xtrace's runtime preloaded. Any Python interpreter in it
or its descendants is traced, with the C functions that Python can call by name,
and so is any instrumented native code. So is R, with the routines that *.Call*,
*.External*, *.C* and *.Fortran* reach. The command may be a console script, a
shell wrapper or a pyenv shim.

Only the user who records a trace can read it. An earlier trace in the directory
moves to _dir_.old, replacing the one before. It moves to _dir_/old instead if the
directory has to stay: a mount point, another user's, the working directory, or
one whose parent is not writable. A directory that holds anything else is
refused. See JOBS for a path with % in it, and for *mpirun* and its like.

Standard input and output belong to the program. xtrace writes to standard error
only to report a loss or a snapshot, to say why nothing was traced, or, on a terminal, for a
closing line that points to *xtrace-summary*(1). Descendants that outlive the
program keep recording.

# OPTIONS

See *xtrace*(1) for *-d*, and for the filters *-F*, *-N*, *-D*, *-t* and
*--match*. Here the first three also make the calls that they leave out
cheaper, while *-t* only saves disk. Patterns match native functions by symbol alone.

*--python*[=_exe_]
	Run a script with _exe_. The default is the interpreter in the script's
	shebang if that is a Python, else *python3*. With no script, or *-*, Python
	reads standard input. The "=" is needed: a word after a space is the script.

*-m* _module_, *-c* _code_
	As Python's own options. They imply *--python*, and end xtrace's options.

*-p*, *--pid* _pid_
	Record a process that is already running, until Ctrl-C, and leave it running.
	See ATTACHING.

*--duration* _time_
	With *-p*, stop after this long, as in 10s.

*--children*
	With *-p*, also record the descendants that the process has already, such as
	a server's workers.

*--ignore-seccomp*
	With *-p*, attach without checking the process's seccomp filters. A filter
	that kills for a forbidden call may then kill the process.

*--hook* default|frame|monitor|profile
	How xtrace learns of Python calls. The default is *profile* (PyEval_SetProfile) on
	2.7, *frame* (PEP 523) on 3.6 to 3.11, and *monitor* (sys.monitoring) from
	3.12. *frame* works from 3.6 and *profile* everywhere. Where the hook is
	missing or cannot be exact, the trace says so.

	From 3.12 the default also takes a *direct path*, which bypasses
	sys.monitoring's dispatcher for the events that no other tool wants. It
	changes a few bytes of the interpreter's code. *--hook=monitor* records the
	same calls through the dispatcher, more slowly. *xtrace-info*(1) says which
	was used.

*--startup*
	Also record the interpreter's start-up, such as *site* and *encodings*, or
	R's profiles and default packages.

*--no-libcall*
	Leave out builtins and the other C functions that Python can call by name,
	and R's routines. Those that are instrumented or patched go by their symbols.

*--no-frameworks*
	Do not act as a profiler for PyTorch or for NVIDIA's NVTX. Otherwise
	PyTorch's operators, such as *aten::mm*, its autograd nodes and its
	*record_function* ranges are regions; with *--no-libcall*, only the ranges.
	NVTX's ranges become regions and its marks become marks, named _domain_:_message_,
	or _message_ in the default domain. That needs no GPU. A tool that
	*NVTX_INJECTION64_PATH* names keeps the ranges, and without this option the
	trace then has a gap. *xtrace check* always records with this option, since
	both do more work for a profiler.

*-P*, *--patch* _pattern_[@_lib_]
	Also trace the matching native functions of _lib_, whenever it is loaded, or
	without one, of each process's executable. They need no rebuild. The pattern
	is tried on both the name and the raw symbol. _lib_ is a glob on the file's
	name or soname, or that name up to a dot or a dash, with or without "lib":
	*sqlite3* names libsqlite3.so.0. *openblas* also names the renamed builds in
	wheels and conda packages. *xtrace info* lists the functions that were refused.
	A *-P*, *-U*, *--libcall* or *--interpreter* that has no effect in any process
	gets a warning when the recording ends.

*-U*, *--unpatch* _pattern_[@_lib_]
	Do not patch these functions, of _lib_ or of any binary.

*--libcall* _lib_
	Also trace the functions that _lib_ exports, when they are called from
	outside it. Those that an ifunc chooses, such as libm's cos, are included.

*--interpreter*
	Also trace CPython's own functions, start-up included. From 3.12 this makes
	*frame* the default hook, the only one whose events nest with theirs.

*-A*, *--arguments* _pattern_[@_formats_]
	Record the arguments of the matching functions. See VALUES.

*-R*, *--result* _pattern_[@_format_]
	Record what they return, or the type of the exception that they raise.

*--types-only*
	Of those values, record the types alone: no contents, lengths or shapes.

*--value-size* _n_
	Keep _n_ characters of each string, and _n_ bytes of bytes and of C strings,
	in place of 64. The most is 65536.

*--logs*
	Put the records of Python's *logging* on the timeline as marks. See LOGS.

*--backtrace* _pattern_
	Record the native frames through which the matching functions were called.
	See BACKTRACES.

*--lines* _pattern_
	Time each line of the matching Python functions, for *xtrace-annotate*(1).
	Other functions keep their speed, and net times have the lines' cost taken
	off. With *-t*, the lines of a short call or resume are dropped with it.

*--call-sites*
	Record the line that makes each call. See CALL SITES.

*--sample*[=_hz_]
	Also sample the native stacks inside traced calls and in threads that make none,
	_hz_ times for each second of a thread's CPU time. The default is 151, and the
	most 10000. See STACK SAMPLES.

*--memory*
	Also record what each call allocates, when that is freed, and each process's
	resident size. See MEMORY.

*--memory-step* _size_
	The same, with blocks below _size_ sampled. The default is 4KiB. With 1, every
	block is recorded.

*--waits*
	Also record why each thread stopped and who woke it. See WAITS.

*--no-switches*
	With *--waits*, do not ask the kernel for the scheduler's switches, which say
	exactly when a thread was off its CPU. Readers then go by each thread's CPU
	time at the edges of its waits. They also do so where *perf_event_open*(2) is
	refused, under *--keep-last*, and for a thread whose switches are not all
	there, such as one that lives through a pause. *xtrace info* says which is
	used.

*--paused*
	Record nothing until *xtrace ctl start*, or until the program itself calls
	xtrace.start(). See *xtrace-ctl*(1).

*--start-on* _pattern_
	Record nothing until a matching function is called. See TRIGGERS.

*--stop-on* _pattern_
	Pause the recording when a matching function is called.

*--keep-slow* '_pattern_>_time_'
	Keep the whole tree of each matching call that takes longer than _time_, and
	drop the other matching calls.

*--snapshot-on* '_pattern_>_time_' | _pattern_@raise
	Copy the trace to _dir_.1, _dir_.2 and so on when a matching call takes longer
	than _time_, or ends with an exception. It is meant for *--keep-last*.

*--max-snapshots* _n_
	Make only the first _n_ such copies. The default is 5.

*--keep-last* _size_
	Be a flight recorder: drop each thread's oldest calls, so that the trace stays
	within _size_ and holds at least a third of that. The frames that were open
	where it begins are shown as inherited. A size is a number of bytes, or has a
	unit such as k, M, GB or MiB.

*--max-size* _size_
	Stop recording when the trace reaches _size_. The program runs on.

*--project* _dir_
	What *--own-code* takes for the project: the files in this directory, less
	any Python environment in it, and the main script. The default is the top of
	the git checkout, else the working directory.

*--harness* _glob_
	Have the reading commands hide these frames, such as a test runner's, with the
	standard library and the C functions that they call. Any other code that they
	call is shown. They are still recorded, and *--all-frames* shows them.
	Where a stack is inherited with a harness on it, the standard library's frames
	and the main module outside it are hidden too. The exact path of a source
	file stands for all its functions.

*--in-process*
	Serve xtrace.record() or xtrace_record_begin(), which give this option
	themselves.

*--clock* auto|tsc|monotonic|sampled
	*auto* uses the CPU's time-stamp counter where both the CPU and the kernel
	vouch for it, and the slower CLOCK_MONOTONIC elsewhere. On aarch64, *tsc* is
	the virtual counter, which may advance only every 40 ns or so. A shorter call
	then gets no time or a whole step, but totals are right.

	*sampled* is the cheapest. While a thread makes many calls, it copies a time
	that the recorder publishes about every 250 us, which takes the recorder some
	5% of a core. Calls, their order and their nesting stay exact. Totals become
	estimates, and a single call is timed within about 2 ms. The order of events
	in different threads is no more exact than that, so *--waits* is refused.

# JOBS

In the path that *-d* gives, these are replaced, and missing folders are then made.
Any other % stands for itself.

*%h*
	The host's name.

*%p*
	The pid of xtrace, or that of the program with *-p* and *xtrace.record()*.

*%r*
	The rank. Outside a launcher it is 0, and xtrace says so.

*%%*
	A percent sign.

A process has a rank if its environment gives one in a job of two or more. The first
of these pairs to do so counts:

- *XTRACE_RANK* and *XTRACE_RANKS*, which you can set for any other launcher;
- torchrun's *RANK* and *WORLD_SIZE*, beside *LOCAL_RANK* or *TORCHELASTIC_RUN_ID*;
- Open MPI's *OMPI_COMM_WORLD_RANK* and *OMPI_COMM_WORLD_SIZE*;
- MPICH's *PMI_RANK* and *PMI_SIZE*;
- srun's *SLURM_PROCID* and *SLURM_STEP_NUM_TASKS*. A batch script is no rank, and nor
  is the shell of *srun --pty*.

If xtrace has a rank and the path has neither *%r* nor *%p*, the trace goes into
_dir_/rank-_N_. No rank waits for another, and the hosts need not share _dir_. What an
earlier run left there is set aside: a rank's trace as rank-_N_.old, also if this job
has no such rank, and a single trace as single.old. A later recording without a rank
moves the whole folder to _dir_.old.

Each traced process notes its own host and rank. So *xtrace record -- mpirun* ... labels
the ranks too, but records only those on its own host. A rank that starts its share of a
larger job, as torchrun does under srun, is read as a launcher, with no rank. To read a job, see SEVERAL
TRACES in *xtrace*(1).

# ATTACHING

*-p* works on CPython 3.6 to 3.15, on R, and on native programs that are built with
*-pg* or given *-P*. It takes every option but *--startup* and a command. The process
needs nothing installed, and may be another user's or in a container. The trace
is written where xtrace runs, and the project is found from the process's
working directory.

xtrace prints "recording process" on standard error once the recording is on.
That ends after *--duration*, at *--max-size*, when the process ends, or when
xtrace gets INT, TERM or HUP. Those signals are not passed on.

Every thread is recorded, and so are the children that are born meanwhile. The
calls that a thread was already inside are shown as inherited, even if it stays
blocked. In a Python process those are the Python frames, and in another the
patched functions. A descendant that *--children* cannot attach to is a gap.

xtrace stops one thread a few times, to load its runtime and to start it. A call
in which that thread was blocked goes on with its own deadline. With *-P*, all
threads are stopped while the patches are written.

It then hooks the C functions of all loaded modules. That needs the GIL, so it
is done in slices of a few milliseconds, between which the program runs. The
recording begins after the last. Before Python 3.11, each attach also goes
through all objects in one piece, for the functions' qualified names.

The process takes the hooks and patches out at its first call after the end. If
xtrace is killed, the process goes on, and stops recording within a few seconds
of running. The runtime stays loaded, and the same build of xtrace can attach
again.

xtrace refuses, with the cause and the cure, a process that:

- it may not trace, for want of CAP_SYS_PTRACE or because of Yama;
- has a debugger, is stopped, or is being recorded already;
- is static, or has musl, too old a glibc, or another build of xtrace inside;
- has a seccomp filter that could kill it, or that xtrace cannot read;
- for ten seconds has no thread at a safe point, or holds the GIL in C.

With *--waits*, the time off the CPU comes from each thread's CPU time, as with
*--no-switches*.

# TRIGGERS

The triggers are *--start-on*, *--stop-on*, *--keep-slow* and *--snapshot-on*.
A trigger's pattern matches Python functions, builtins, native functions that are
traced, and regions, in every process. Each option may be repeated. Quote a *>*,
or the shell takes it. A trigger that has had no effect gets a warning when the
recording ends, which gives the longest call that it saw. Functions without a
trigger cost the program no more to record, and while *--start-on* waits, about as
much as under *--paused*.

## Starting and stopping

*--start-on* and *--stop-on* act as *xtrace ctl start* and *stop* do, on all
threads and processes, each time that a matching call begins. So the call that
starts is recorded, and the one that stops is not. A function that matches both
starts. They also fire for calls that the filters leave out, but not for a resume,
and not while the program has called xtrace.stop().

A window begins with the Python frames that are open, as inherited ones. Native
frames and regions that were opened before it are missing, and so are the Python
frames around a native function that starts it.

A Python thread that is blocked gets its frames as after *xtrace ctl start*, but
only once the recorder has noticed the window, in about 50 ms. The recorder looks
at most once a second, and less often where a look takes long, so a short window
may lack such a thread. After 10,000 threads in all it looks no more, and says so.

## Slow calls

*--keep-slow* and *--snapshot-on* go by the recorded time from a call's first entry
to its last exit. So a coroutine, a region in one and a call in a greenlet have
their elapsed time, while each item of a generator counts as a call. They see only
the calls that *-F*, *-N* and *-D* let through.

With *--keep-slow*, a dropped call leaves a frame named *<dropped:*_name_*>*, with
its times and nothing in it. Its caller's figures are therefore right, and the
rows of *report* for _name_ and for that frame together have all its calls. The
calls inside it are not counted or timed, which is a requested gap. Its values,
lines, marks and log records go too, and its waits stay.

[[ *Of the calls that match*
:[ *What happens*
|  One that is slow
:  It stays, with all that it calls and hands on, matching or not
|  One around a slow one
:  It stays, to show how the slow one was reached
|  One whose start or end is not recorded
:  It stays
|  Any other
:  It is dropped, with the work that it hands on and that ends before it does

Work is a task, a greenlet, a thread or a pool's job, as for *--awaits* in
*xtrace*(1). Calls outside the matching ones are all stored, so name the outermost
function of a request. *-F* or *--keep-last* bounds the rest, and *-t* is refused.
If the function runs an event loop's tasks without having made them, the trace
lacks some of their runs, and so has no elapsed times.

The recorder holds a call's events in memory until the call ends or is known to be
slow. Past 256 MB in all, it keeps the oldest such call, and says so. Nothing is
dropped from what is still in a ring: the latest calls of a live trace, and those
made after the recorder has gone. *xtrace check* refuses a trace with dropped calls.

## Snapshots

A snapshot is made within about 50 ms of the call's end, and has all that the
trace then holds. One serves for all the calls that end in that time. A slow call
that does not end gets one when its thread or the recording ends, or before
*--keep-last* would drop its start. A region never raises. Any exception counts
for *@raise*, even a task's CancelledError or a generator's GeneratorExit.

Each snapshot gets a line on standard error, and its gap gives the cause.
*xtrace info* lists them for the original. The first free number is taken, so
those of earlier runs stay. The directory around _dir_ must be writable.

# CALL SITES

With *--call-sites*, each call has the line that made it. *replay*, *graph*,
*tui*, *report --group-by line*, *usage*, *check*, *view* and the pprof and
callgrind exports show it.

[[ *A call of*
:[ *Has*
|  A Python function or a builtin
:  The line that the innermost Python frame is at, as its f_lineno gives it. For
   a callback from C, such as a sort's key, that is the line that called the C
|  A generator or a coroutine
:  At its start and at each resume, the line that iterates or awaits it
|  A native function
:  The line of its return address, if the caller has DWARF. If the interpreter
   calls it from Python, as for an operator, the Python line
|  Any of those, from Cython
:  The line of Cython source, if the module has DWARF and either its C file is
   still there or it was made with --line-directives

A thread's first call, a tail call, a region and a collection have no line.

# VALUES

Values may be secret, so none is recorded unless *-A* or *-R* asks for it. They
are shown by *replay*, *view*, *usage* and the timeline exports. Recording them
runs none of the program's code, and keeps no object alive. It needs Python 3.6.

A Python function's arguments go by parameter name, defaults included, and a
generator has them at its first step. A C callable's are shown as they were
passed: *self*, then *arg1*, *arg2* and so on, then keywords. A call keeps 1,024
bytes of them, and shows the rest as "...". Items, and text beyond 64
characters, have room of their own: 4 kB, and 12 bytes for each character of
*--value-size*. When that is full, they give way to a length and to the first 64
characters. *xtrace report --group-by argument:*_name_ counts calls by value.

[[ *Value*
:[ *Is shown as*
|  None, a boolean, a number of up to 255 bits
:  None, True, 42, 0.1, (1+2j)
|  A string or bytes, cut to *--value-size*
:  'abc', b'abc'...(len=1000)
|  A subclass of one of those, or a NumPy number of up to double precision
:  Colour(1), numpy.int8(3)
|  A list or tuple of up to 8 items, but no subclass
:  [1, 'a', <Cart>, list(len=2)], (0.5,)
|  Any other list or tuple, or a dict, set, deque or array.array
:  list(len=30)
|  A NumPy array
:  numpy.ndarray(float64, shape=(2, 3))
|  A PyTorch tensor
:  Tensor(float32, shape=(8, 3))
|  A pandas or polars data frame, or a series
:  DataFrame(shape=(100, 4))
|  A type or a dtype
:  <class int>, dtype(float32)
|  Anything else, or anything with *--types-only*
:  <Cart>
|  An exception, unless the hook is *profile*
:  raised KeyError

*-A* and *-R* select among the functions that are traced, and add none. A
pattern that matches no traced function gets a warning.

Shapes are read from memory, and shown only if the layout agrees with itself. So
an unknown release of a library shows the type alone. So do a nested tensor, one
with symbolic sizes, a polars series of the dtype Null, and a pandas object whose
labels and columns are all in Arrow, as well as tensors of MKL-DNN or inside *vmap*.
A subclass of Tensor that works out its sizes in Python shows those that are stored.
With *--types-only*, an array's dtype and
number of dimensions are still kept, for *usage*.

Without the GIL, a list that another thread has locked shows only its length, and
a data frame only its type.

# LOGS

With *--logs*, each record that passes its logger's level and filters is one
mark, however many handlers there are, and whatever their levels. The mark comes
when they have finished, and has the record's level, logger and message, and the
type of its exception:

```
/* log: WARNING shop.db: slow query, 812 ms */
```

xtrace adds no handler, and runs none of the program's code. So the message is
the one that a formatter has made. If none has, the reader fills in the template
with the arguments, which are recorded as VALUES describes: an object is then
<Cart>, and arguments that do not fit the template are shown after it. That is
also so with *--hook frame* from Python 3.12, and with *--types-only*, which keeps
the template and the arguments' types. A message keeps 1,024 characters, or
*--value-size* if that is more.

*-F* limits the records to those inside its functions. *-N* and *-D* hide none,
so *-N 'logging.\*'* leaves the records without the calls that made them.

# NATIVE VALUES

A function that is built with *-pg*, or traced by *-P* or *--libcall*, gets its
parameters' names and types from DWARF, in the binary or its separate debug
file. NumPy's C API gets its types from NumPy's headers. The hooks of
*-finstrument-functions* are given no values, so such functions have only
backtraces.

[[ *Type*
:[ *Is shown as*
|  An integer, bool, char, enum, float or double
:  -5, true, 'x', BLUE, 0.1
|  char \*, cut to *--value-size*
:  "abc", "abc"..., NULL, <bad pointer 0x18>
|  PyObject \* and its relatives
:  The Python value, or the address if the thread cannot use Python
|  Another pointer, or a reference
:  0x7ffc1000
|  A struct, long double or other wide type
:  <point>
|  What optimisation may have removed or moved
:  ?
|  Variadic arguments, or all of them without DWARF
:  ...

The result of a clone such as f.isra.0, or of a static function that clang has
optimised, is "?". So are arguments after a vector or an incomplete class,
unless DWARF says which register holds them. DWARF in .dwo files is not read.
gcc does not mark *ms_abi* functions, so their arguments are wrong without a
specification.

After an @, a specification takes the place of DWARF:

	xtrace record --libcall libc -A 'open@arg1/s,arg2/x' -R 'open@retval/d' ./app

*arg1* to *arg32* count the integers and pointers, *fparg1* to *fparg8* the
floating-point arguments, and *retval* is the result. It does not apply to
Python functions, C callables or NumPy's C API.

[[ *Format*
:[ *Means*
|  d, u, x
:  Signed, unsigned, hexadecimal. 32 bits, or as in d8, d16, d64
|  f, f32
:  double (the default for fparg), float
|  b, c
:  bool, char
|  s
:  A string
|  p
:  A pointer (the default)
|  o
:  A Python object

# BACKTRACES

*--backtrace* records up to 128 native frames at each call of a Python, builtin
or native function. They run from its caller up to the nearest traced frame,
which is left out, so they are just what the trace lacks. *replay* shows them
innermost first:

	compare() { /\* <- msort_with_tmp <- qsort_r \*/

It needs libunwind.so.8, without which the trace has a gap that says so. Each
backtrace takes several system calls. A generator has one at its first step.
Python functions have none before 3.6, nor with *--hook=profile* on 3.11.

# STACK SAMPLES

With *--sample*, the recorder has the kernel sample every thread of the program and
its descendants, through *perf_event_open*(2). The program gets no signal, and needs
no frame pointers or debug information. Only a thread that is running has samples.

A stack runs from the innermost traced frame, or from the start of a thread that has
none. xtrace's functions are left out, and the interpreter's that lead to other
code. A stack that cannot be followed that far is marked as cut off. The trace
holds the names, so it can be read without the binaries.

A function without a symbol goes by its binary and its first address, as in
_libz.so.1+0x3e40_. Code that is made at run time takes its names from
_/tmp/perf-PID.map_ if the program has written them there by then, and is otherwise
*[jit]*.

No privilege is needed where kernel.perf_event_paranoid is 2 or less. Time in system
calls and page faults is sampled only where it is 1 or less, or with CAP_PERFMON;
*xtrace info* says which. If the kernel refuses, the calls are recorded all the same,
and a gap gives the cause and the cure. Samples that are lost are a gap too.

Samples follow a pause, and the program's own start() and stop(), but begin up to
10 ms late. A snapshot has all so far. They count towards *--max-size*. With
*--keep-last* they get a quarter of the size, and their oldest are dropped apart from
the calls. *-F*, *-N* and the other filters do not drop samples.

*--clock sampled* is another thing, and may be given too.

# MEMORY

With *--memory*, each block goes to the innermost traced call of its thread. A block
counts once, with the size that was asked for, at the first of these that it reaches:

- Python's allocators of objects and memory, and so not the arenas beneath them.
- *malloc*(3) and its kin, and C++'s *new*, from libc or from a library such as
  jemalloc or tcmalloc. NumPy's buffers come from these.
- An anonymous *mmap*(2), once it may be written. An allocator that is linked into a
  library under other names is seen only through its mappings.

*realloc* and *mremap* free the old block and allocate the whole new one. What xtrace
allocates is left out, and without *--startup* so is the interpreter's start-up. In
a program that embeds Python, that lasts from *Py_Initialize* to its first Python code. If the
interpreter is linked in statically, it begins when the program does.

A block of at least one step has its exact size, and so has every mapping. From each
step's worth of smaller blocks, a thread picks one byte at random and records the block
that holds it. So a thread's total is right to within a step, and a figure of _n_
bytes is typically within sqrt(_n_ \* step): 2% of 10 MB. The same allocations get the
same picks, but one more allocation moves all later picks. *--memory-step 1* is exact
and steady, and costs several times as much.

A block is retained if it is live when the program's own code ends. In Python, that is
after the threads are joined and *atexit*'s functions have run, and before the modules
are torn down. Otherwise it is the end of the process, or of the recording.

A forked child starts with no blocks, and so does a recording that begins in a running
program. Nothing is allocated during a pause, but frees still count. *-F*, *-N* and *-D*
give a hidden call's blocks to its caller, and *-t* keeps the calls that have a recorded block.

# WAITS

With *--waits*, the trace has the GIL; locks, conditions, semaphores, barriers and
queues, of Python and of POSIX threads; thread start and join; fork, spawn, wait
and kill; reads, writes and polls of pipes, sockets and files; sleeps; and
asyncio's callbacks and timers. No data that is read or written is kept.
*xtrace-waits*(1) and *xtrace-whatif*(1) need it, and the other commands show it.

The filters *-F*, *-N* and *-D* leave out calls, but not the waits in them. Without
*--waits* no function of libc is wrapped for this, so it costs nothing.

# THE TRACER'S COST

For net times, xtrace needs to know what each kind of call costs in the program's
Python. So after a recording with a million events, or with *--waits*, it runs a
short script under the same executable, traced and untraced. That takes about
0.3 s, once for each interpreter and set of options; the result is cached.

# DISK

While it runs, each busy thread also has a ring of 2 MiB, which the sizes above
do not count. Nor does *--keep-last* count the names that living processes have
logged.

Recording always stops before the disk is full. It leaves 256 MiB, or a quarter
of what was free at the start if that is less; what the rings then hold is still
stored, and may use half of that. If the recorder is gone, the sizes bound each
thread, which stops once it has stored 256 MiB more than the size.

On a terminal, the closing line names up to five functions whose calls of under a
microsecond make most of a large trace, with the *-N* flags that drop them.

# SIGNALS

A signal reaches the program once, whether it is sent to xtrace, to their process
group or from the terminal, and xtrace stops when the program does. KILL and STOP
that are sent to xtrace alone cannot be passed on.

As a container's process 1, xtrace also reaps orphans. Process 1 cannot die of its
own signal, so where a signal has killed the program, xtrace exits with 128 plus
that signal's number.

# FILES

_~/.cache/xtrace/plans_, or under *XDG_CACHE_HOME*
	The analysis of each patched binary, by build id, and the tracer's costs. It
	may be deleted at any time.

# EXIT STATUS

That of the program. If a signal killed it, xtrace finishes the trace and dies
of the same signal, without a core. xtrace's own failures give 125, a command
that cannot be run 126, and one that is not found 127. With *-p* the status is
0, or 125 if the process was refused.

# EXAMPLES

```
xtrace record --python=.venv/bin/python -m pytest tests
xtrace record -d checkout.data -F 'shop.checkout' ./run-server.sh
xtrace record --keep-last 50M --snapshot-on 'shop.checkout>2s' ./run-server.sh
xtrace record -p 4242 --children --duration 10s
xtrace record -P '*' --libcall sqlite3 ./app
cc -g -pg -o app app.c && xtrace record ./app
```

# SEE ALSO

*xtrace*(1), *xtrace-ctl*(1), *xtrace-replay*(1), *xtrace-report*(1), *xtrace-info*(1)
