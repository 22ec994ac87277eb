xtrace-record(1)

# NAME

xtrace-record - run a program and record its calls

# SYNOPSIS

*xtrace record* [_options_] *--python*[=_exe_] _script_ [_arguments_]

*xtrace record* [_options_] *-m* _module_ | *-c* _code_ [_arguments_]

*xtrace record* [_options_] [*--*] _command_ [_arguments_]

# DESCRIPTION

Runs the program with xtrace's runtime preloaded. Any Python interpreter in it
or its descendants is traced, with the C functions that Python can call by name,
and so is any instrumented native code. The command may be a console script, a
shell wrapper or a pyenv shim.

The trace goes in a directory that only its owner can use. An earlier trace
there moves to _dir_.old, replacing the one before. A directory that holds
anything else is refused.

Standard input and output belong to the program. xtrace writes to standard error
only to report a loss, to say why nothing was traced, or, on a terminal, for a
one-line summary. Descendants that outlive the program keep recording.

# OPTIONS

See *xtrace*(1) for *-d*, and for the filters *-F*, *-N*, *-D*, *-t* and
*--match*. Here the first three also make the calls that they leave out
cheaper, while *-t* only saves disk. Patterns match native functions by symbol alone.

*--python*[=_exe_]
	Run a script with _exe_. The default is the interpreter in the script's
	shebang if that is a Python, else *python3*. With no script, or *-*, Python
	reads standard input.

*-m* _module_, *-c* _code_
	As Python's own options. They imply *--python*, and end xtrace's options.

*--hook* default|frame|monitor|profile
	How to hear of Python calls. The default is *profile* (PyEval_SetProfile) on
	2.7, *frame* (PEP 523) on 3.6 to 3.11, and *monitor* (sys.monitoring) from
	3.12. *frame* works from 3.6 and *profile* everywhere. Where the hook is
	missing or cannot be exact, the trace says so.

*--startup*
	Also record the interpreter's start-up, such as *site* and *encodings*.

*--no-libcall*
	Leave out builtins and the other C functions that Python can call by name.
	Those that are instrumented or patched go by their symbols.

*-P*, *--patch* _pattern_[@_lib_]
	Also trace the matching native functions of _lib_, whenever it is loaded, or
	without one, of each process's executable. They need no rebuild. The pattern
	is tried on both the name and the raw symbol. _lib_ is a glob on the file's
	name, or that name up to a dot or a dash, with or without "lib": *sqlite3*
	names libsqlite3.so.0. *xtrace info* lists the functions that were refused.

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

*--paused*
	Record nothing until *xtrace ctl start*, or until the program itself calls
	xtrace.start(). See *xtrace-ctl*(1).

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

*--in-process*
	Serve xtrace.record(), which gives this option itself.

*--clock* auto|tsc|monotonic
	*auto* uses the CPU's time-stamp counter where both the CPU and the kernel
	vouch for it, and the slower CLOCK_MONOTONIC elsewhere.

# VALUES

Values may be secret, so none is recorded unless *-A* or *-R* asks for it. They
are shown by *replay*, *view*, *usage* and the timeline exports. Recording them
runs none of the program's code, and keeps no object alive. It needs Python 3.6.

A Python function's arguments go by parameter name, defaults included, and a
generator has them at its first step. A C callable's are shown as they were
passed: *self*, then *arg1*, *arg2* and so on, then keywords. A call keeps 1,024
bytes of them, and shows the rest as "...".

[[ *Value*
:[ *Is shown as*
|  None, a boolean, a number of up to 255 bits
:  None, True, 42, 0.1, (1+2j)
|  A string or bytes, cut to 64 characters
:  'abc', b'abc'...(len=1000)
|  A subclass of one of those, or a NumPy scalar
:  Colour(1), numpy.int8(3)
|  A list, tuple, dict, set, deque or array.array
:  list(len=3)
|  A NumPy array
:  numpy.ndarray(float64, shape=(2, 3))
|  A type or a dtype
:  <class int>, dtype(float32)
|  Anything else, or anything with *--types-only*
:  <Cart>
|  An exception, unless the hook is *profile*
:  raised KeyError

# DISK

While it runs, each busy thread also has a ring of 2 MiB, which the sizes above
do not count. Nor does *--keep-last* count the names that living processes have
logged.

Recording always stops before the disk is full. It leaves 256 MiB, or a quarter
of what was free at the start if that is less; what the rings then hold is still
stored, and may use half of that. If the recorder is gone, the sizes bound each
thread, which stops once it has stored 256 MiB more than the size.

On a terminal, the summary names up to five functions whose calls of under a
microsecond make most of a large trace, with the *-N* flags that drop them.

# SIGNALS

A signal reaches the program once, whether it is sent to xtrace, to their process
group or from the terminal, and xtrace stops when the program does. KILL and STOP
that are sent to xtrace alone cannot be passed on.

# FILES

_~/.cache/xtrace/plans_, or under *XDG_CACHE_HOME*
	The analysis of each patched binary, by build id. It may be deleted at any
	time.

# EXIT STATUS

That of the program. If a signal killed it, xtrace finishes the trace and dies
of the same signal, without a core. xtrace's own failures give 125, a command
that cannot be run 126, and one that is not found 127.

# EXAMPLES

```
xtrace record --python=.venv/bin/python -m pytest tests
xtrace record -d checkout.data -F 'shop.checkout' ./run-server.sh
xtrace record -P '*' --libcall sqlite3 ./app
cc -g -pg -o app app.c && xtrace record ./app
```

# SEE ALSO

*xtrace*(1), *xtrace-ctl*(1), *xtrace-replay*(1), *xtrace-report*(1), *xtrace-info*(1)
