xtrace-waits(1)

# NAME

xtrace-waits - show what threads and functions waited for, and who held them up

# SYNOPSIS

*xtrace waits* [_options_]

# DESCRIPTION

Splits the time of each thread and each function of a trace from *record --waits*
into these states, which add up to its total. Text leaves out a column that is
empty.

[[ *State*
:[ *The thread is*
|  running
:  on a CPU
|  gil
:  waiting for the GIL
|  lock
:  waiting for a lock, a condition, a semaphore, a barrier or a queue
|  io
:  waiting for a pipe, a socket, a file or a device
|  child
:  waiting for a process or a thread to end, or for a process to start
|  sleep
:  asleep, or in an event loop that has only a timer to wait for
|  preempted
:  ready, while something else has its CPU
|  other
:  blocked where xtrace cannot see, or waiting for xtrace itself

A wait lasts until the thread runs again, so it includes any time in the
scheduler's queue after the wake-up.

Functions are in order of their time not running. Text leaves out the standard
library's frames that only lead to a wait, such as Thread.run.

Then come the holders: the functions that ran with the GIL or a lock while others
waited for it. Their figure is the others' waiting time, so with three waiters it
is three times their own.

# THE CRITICAL PATH

*--critical-path* starts at the end of the run, and goes back from each wait to
the thread that ended it, and from each thread's start to its parent. It then lists
the calls on that path in order of when they first appear:

```
      FROM          TO        TIME  SHARE  MOSTLY    THREAD  CALLS
224.024 ms     1.271 s  233.850 ms  15.9%  running     8145  produce > digest
231.743 ms     1.456 s  972.690 ms  66.1%  running     8146  consume > digest
```

Threads may hand over to each other very often, so each call path is listed once,
with all its time between FROM and TO. A *+* marks one that other threads have too.
A path with under 1% counts as its caller, as does an import inside another, and
<other> is time in no call that is
shown. Filters choose the frames that are named, but never change the path.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, the filters, colour and the pager.

*--critical-path*
	Show the critical path, in text instead of the tables.

*--self*
	Leave out of a function's time what it calls.

*--top* _n_
	Only _n_ rows of each table. In text the default is 20, and 5 for holders.

*--format* text|json
	What to write.

# JSON

A *split* is the members *total_ns*, *running_ns*, *gil_ns*, *lock_ns*, *io_ns*,
*child_ns*, *sleep_ns*, *preempted_ns* and *other_ns*. A function has *id*, *name*,
*kind*, *file* and *line*.

*threads*
	Each has *name*, *pid*, *tid*, *process*, *thread*, a split, and *switches*,
	which is false if its
	times are worked out from readings of its CPU time.

*functions*
	Each has a split with what it calls, and another in *self*.

*holders*
	Functions with *held* (gil or lock), *waited_ns* and *self_waited_ns*.

*critical_path*, *critical_path_ns*, *handovers*
	With *--critical-path*. A step has *name*, *stack* (outermost first), *pid*, *tid*,
	*process*, *thread*, *shared*, *start_ns*, *end_ns* and a split.

# EXIT STATUS

0, or 2 if the trace cannot be read or was recorded without *--waits*.

# EXAMPLES

```
xtrace record --waits --python app.py
xtrace waits --own-code --self
xtrace waits --critical-path
```

# SEE ALSO

*xtrace*(1), *xtrace-record*(1), *xtrace-whatif*(1)
