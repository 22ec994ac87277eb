xtrace-stacks(1)

# NAME

xtrace-stacks - show what each thread and task is doing now, or was at the end

# SYNOPSIS

*xtrace stacks* *-p* _pid_ [_options_]

*xtrace stacks* [*-d* _dir_] [_options_]

# DESCRIPTION

Prints the open frames of each thread, and then of each asyncio task, innermost
first. Functions have the names that they have in a trace. In text, tasks that
are at the same lines are shown once, and so is a long recursion.

## A running process

With *-p*, xtrace reads the process from outside, and loads nothing into it. So it
works when the process is deadlocked, holds the GIL in C, is stopped, is being
recorded, or is in a container. It reads CPython 3.6 to 3.15, also free-threaded,
stripped or embedded, and native programs.

Each frame has its current line. Under the innermost Python frame come the native
frames that it has called. Further out, only those of extensions and libraries
are shown. A native function without a symbol is named by its binary and address.

A thread is *running*, *blocked* or *stopped*. One that waits for the GIL is
blocked. A task is *running*, *ready* to run, or *waiting*. A waiting task's frames
end in what it awaits. If that is other tasks, directly or through *gather*, *wait*,
*wait_for* or a *TaskGroup*, they are named.

A blocked thread is not woken, so its call goes on unchanged. A running thread
is stopped with *ptrace*(2) while its stack is copied, and the others run on. One
that is seen to be in a long *write* is left alone. If it begins a large transfer
just as it is stopped, that may return a short count, as after a signal;
*--no-stop* rules that out. Threads and tasks are read one after
another, so those of a busy process are of slightly different moments.

On aarch64, the caller of a blocked thread's innermost function may be known only
to a register. Such a thread is stopped too, and its call then goes on with its
own deadline. With *--no-stop*, or in a *write*, it lacks its outer native frames.

It needs the right to trace the process: the same user where Yama allows it, or
else CAP_SYS_PTRACE. If a debugger has the process, running threads lack their
native frames.

## A trace

Without *-p*, it shows the frames that are open at the end of the trace, or now if
the recording goes on. After a crash or a kill, those say where each thread was.
The thread that crashed is usually the one with the latest event. If the program
failed with an uncaught exception, it shows the calls that the exception ended, as
far in as the last *except* or *finally* that made a call, or the edge of a task.

Each frame has the time for which it has been open, as recorded. For a coroutine
that includes its awaits. A *+* marks a frame that began before the trace shows
it. A line is that of the function's definition, or with *record --call-sites*,
that of its open call. Greenlets are listed with the tasks. A trace does not say
which tasks a task awaits; *xtrace graph --awaits* shows whose work they are.

# OPTIONS

*-p*, *--pid* _pid_
	Read this running process. With *-d*, show only this process of the trace.

*--no-stop*
	Stop no thread. A running one then has no native frames, and its Python
	frames may be torn.

*--all-frames*
	Of a process, also show the native frames of the interpreter, of libc's
	start-up and of xtrace's runtime. Of a trace, see *xtrace*(1).

*--at* _time_
	Show this moment of the trace, counted from its first event. One that is after
	the end gets a warning, and the end is shown.

*--format* *text*|*json*
	The default is *text*.

*-d*, *--color* and *--no-pager* are described in *xtrace*(1).

# JSON

One object, with the arrays *threads* and *tasks*. Each of their items has *frames*,
and each frame has *name*, *file*, *line* and *kind*. A line of 0 is not known.

A thread has *tid*, *name*, *state*, and *lacks*, which says why its frames may be
incomplete or wrong, or is null. A task has *id*, *name*, *state*, *pid*, *tid* if it
is running, and *awaits*, a list of the *id* and *name* of tasks.

Of a process, the object also has *pid*, *command*, *python* and a list *lacks*. A
thread's *inner_tid* is its id in its own PID namespace.

Of a trace, the object also has *command*, *exit_status*, *signal*, and the members
that *xtrace*(1) describes. A thread has *pid*, and *quiet_ns*, the time since its
last event. Its state is *live*, *ended* or *raised*. A frame has *open_ns*,
*began_earlier* and *line_is_definition*.

# EXIT STATUS

0 for success. 2 for bad usage, or a process or a trace that cannot be read.

# EXAMPLES

```
xtrace stacks -p 4242
xtrace stacks -p 4242 --format json
xtrace record --python app.py || xtrace stacks
```

# SEE ALSO

*xtrace*(1), *xtrace-record*(1)
