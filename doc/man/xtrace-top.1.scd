xtrace-top(1)

# NAME

xtrace-top - show a live table of each function's calls and times

# SYNOPSIS

*xtrace top* [_options_] *-p* _pid_

*xtrace top* [_options_] [*-d* _dir_]

*xtrace top* [_options_] *--python*[=_exe_] _script_ [_arguments_]

*xtrace top* [_options_] *-m* _module_ | *-c* _code_ [_arguments_]

*xtrace top* [_options_] [*--*] _command_ [_arguments_]

# DESCRIPTION

Shows, once a second, which functions were called in that second and how long they
took. It counts every call, in all threads and processes.

With *-p* or a command, it records into a temporary directory with *--keep-last
64M*, so the disk that it takes is bounded, and removes that afterwards. It takes
the options of *xtrace-record*(1), except *--keep-slow* and those for snapshots.
Leaving *top* detaches from a process, which runs on as before, and sends a
command SIGTERM.

With *-d*, it follows a recording that is going on, and leaves it as it is. Of a
finished trace it prints one table of the whole.

[[ *Column*
:< *Meaning*
|  CALLS/S
:  Calls that began, for each second
|  TOTAL/S
:  Time in the function and its callees, for each second. Threads add up, so it can exceed 1 s
|  SELF/S
:  The same without the callees
|  AVG, P99, MAX
:  Of the calls that ended, each from its start, in whatever interval that was. A coroutine's resumes count one by one

A call that is still open has its time counted as it passes. If its start was
not seen, it is left out of the last three columns. If *--keep-last* drops calls
before they are read, the table covers a shorter time, and says so.

## On a terminal

The table fills the screen. A command's input is empty, and the last lines of its
output are shown below the table. At the end, *top* prints the table of the whole
time, and then the last 32 kB or so of that output.

[[ *Key*
:< *Action*
|  s, t, c, p, n
:  Sort by self time, total time, calls, p99 or name
|  a
:  Show all the time since *top* began, or the latest interval again
|  Space
:  Freeze the table, or go on
|  Up, Down, PgUp, PgDn, Home, End
:  Scroll
|  q, Ctrl-C
:  Leave

## Elsewhere

With *-n*, with *--format json*, or without a terminal, the tables are printed one
after another. A command keeps its input, and its output goes to standard error.

# OPTIONS

*-i*, *--interval* _time_
	The time between tables, at least 10ms. The default is 1s.

*-n*, *--count* _n_
	Print _n_ tables, and end.

*-s*, *--sort* *self*|*total*|*calls*|*p99*|*name*
	The default is *self*.

*--top* _n_
	The rows of a printed table. The default is 20, and all in JSON.

*--format* *text*|*json*
	JSON has one object a line, with *interval_ns*, *calls*, *times*, *missed*, *gap*
	and *functions*. Each function has *name*, *kind*, *file*, *line*, *calls*,
	*calls_per_second*, *total_ns*, *self_ns*, *avg_ns*, *p99_ns* and *max_ns*. The
	last three are null if no call ended.

*-F*, *-N*, *-D*, *-t*, *-H*, *-L*, *--match*, *--own-code* and *--times* are described in
*xtrace*(1). Times are net in text, and as recorded in JSON.

# EXIT STATUS

0 if *top* was left or has printed its tables, and the command's own status if
that ended first. 2 for a trace that cannot be read. 125 to 127 as for
*xtrace-record*(1).

# EXAMPLES

```
xtrace top -p 4242 --children
xtrace top --own-code --python app.py
xtrace top -d server.data -n 10 --format json
```

# SEE ALSO

*xtrace*(1), *xtrace-record*(1), *xtrace-report*(1), *xtrace-stacks*(1)
