xtrace-replay(1)

# NAME

xtrace-replay - show the recorded calls as a tree, in time order

# SYNOPSIS

*xtrace replay* [_options_]

# DESCRIPTION

Prints the calls of every thread, merged by time. A call that has none inside it
takes one line. Indentation stops growing at 256 levels, after which the depth
is given as a number. The calls that never finished are listed at the end.
The outermost frame of an asyncio task or a greenlet has its name in a comment.

In a trace from *record --call-sites*, a comment gives the line that made each
call. It names the file unless the line is in the call that is shown around it.

Durations are as recorded, unless *--times net* is given. A millisecond or more of
the runtime's own work, such as analysing a library, has a line inside the call
that it held up. The filters treat such a stretch like a wait:

```
 412.093 ms [  4711] |     /* xtrace's own work */
```

A comment marks a frame that was not an ordinary call and return:

[[ *Text*
:[ *JSON*
:[ *Meaning*
|  raised
:  raised
:  an exception or a longjmp left it
|  suspended
:  suspend
:  a generator or coroutine yielded, or a greenlet switched
|  resumed
:  resume
:  it went on; this is not a new call
|  inherited
:  inherited
:  it was open at fork, or when recording began
|  unfinished
:  unfinished
:  its thread or process ended first, or recording was paused
|  began earlier, goes on
:  clipped
:  it reaches beyond the time range, or an xtrace.record() block

# WAITS

A trace from *record --waits* has a line for each time that a thread was off the
CPU, inside the call that waited and in order of when the wait began:

```
            [  4711] |   _thread.lock.acquire() {
   3.104 ms [  4711] |     /* waited 3.1 ms for a lock, held by 4712 */
   3.121 ms [  4711] |   } /* _thread.lock.acquire */
   1.870 ms [  4711] |   /* sched-out */
```

The number is the id of the thread that let it go on: the last to hold the GIL
or the lock, or else the one that woke it. *sched-out* is a preemption.

Where scheduler switches were not recorded, preemptions are known only from the
thread's CPU time. Such a line is marked *approximate*. It may stand for several
preemptions, and is put in a call that was long enough. Those under 250 us are
left out.

The filters treat a wait like a call that no pattern matches. So it is a level
for *-D*, must last as long as *-t*, is cut to the range of *-r*, and goes with a
call that *-N* leaves out. Under *-H* and *--own-code*, it moves to the nearest
call that is shown.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, the filters, colour and the pager.

*--srcline*
	Add each function's file and line. Native functions need debugging
	information for that; without it, their library is shown.

*--no-waits*
	Leave the waits out.

*--timestamps*
	Begin each line with the time of day, to line it up with logs. That is when
	the call or the wait began, or for a closing brace when the call ended. A line
	gives the date and the offset from UTC, at first and whenever one changes.

	The time zone is the reader's, so set *TZ* to that of the logs. Times count
	on from the wall clock at the start of the recording: they do not follow a
	clock that was set meanwhile, nor a machine's sleep.

	In JSON each event gains *timestamp*, such as
	"2026-03-01T14:03:22.123456+01:00", and *unix_ns*, the nanoseconds since 1970.

*--format* text|json
	*json* writes one object a line, balanced in each thread. Its members are
	*event* (enter or exit), *time_ns*, *pid*, *tid*, *process*, *thread*,
	*depth*, *id*, *name* and
	*kind*, with *file* and *line* under *--srcline*. The flags above appear only
	when true. *lane* names the task or greenlet, if any. *id* is the same as
	in *xtrace-report*(1). A mark has *event* mark,
	and *text* in place of the last three. One from *record --logs* also has
	*level*, *logger*, *message* and perhaps *exception*. Other kinds of event may
	be added.

	*time_ns* is always as recorded. With *--times net*, an exit has the call's net
	*duration_ns*, and a stretch of the runtime's work is an *event* tracer with a
	*duration_ns*. Where times come from samples, each event has *estimated*.

	With *record --call-sites*, an entry has *call_file* and *call_line*, if its
	line is known.

	Where values were recorded, an entry has *args*, from each name to a text, and
	an exit has the text *retval*, and the type in *exception* if it raised.
	With *--backtrace*, an entry has *backtrace*: the *name* and *module* of each
	native frame between it and the traced frame above, innermost first. It is
	absent if there are none, and ends in "<unknown>" if it was cut short.

	A wait has *event* wait. In place of a function's members it has
	*duration_ns*, *reason* and *state*, with *waker_pid*, *waker_tid*,
	*waker_process* and *waker_thread* if a
	traced thread ended it. *timed_out*, *approximate* and *clipped* appear when
	true.

[[ *state*
:[ *reason*
|  gil
:  gil
|  lock
:  lock, condition, semaphore, queue
|  io
:  pipe, socket, device, file, poll
|  child
:  thread, process
|  sleep
:  sleep
|  preempted
:  preempted
|  other
:  unknown, tracer

# EXAMPLES

```
xtrace replay --tid 4711 --srcline
xtrace replay -F 'shop.Cart.*' -D 3
xtrace replay --own-code -t 1ms --no-waits
TZ=UTC xtrace replay --timestamps -F '*.handle_request' -D 1
xtrace replay --format json -r 2s~2.1s
```

# SEE ALSO

*xtrace*(1), *xtrace-info*(1) for the thread ids
