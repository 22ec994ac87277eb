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

# OPTIONS

See *xtrace*(1) for *-d*, the filters, colour and the pager.

*--srcline*
	Add each function's file and line. Native functions need debugging
	information for that; without it, their library is shown.

*--format* text|json
	*json* writes one object a line, balanced in each thread. Its members are
	*event* (enter or exit), *time_ns*, *pid*, *tid*, *depth*, *id*, *name* and
	*kind*, with *file* and *line* under *--srcline*. The flags above appear only
	when true. *lane* names the task or greenlet, if any. *id* is the same as
	in *xtrace-report*(1). A mark has *event* mark,
	and *text* in place of the last three. Other kinds of event may be added.

	Where values were recorded, an entry has *args*, from each name to a text, and
	an exit has the text *retval*, and the type in *exception* if it raised.
	With *--backtrace*, an entry has *backtrace*: the *name* and *module* of each
	native frame between it and the traced frame above, innermost first. It is
	absent if there are none, and ends in "<unknown>" if it was cut short.

# EXAMPLES

```
xtrace replay --tid 4711 --srcline
xtrace replay -F 'shop.Cart.*' -D 3
xtrace replay --format json -r 2s~2.1s
```

# SEE ALSO

*xtrace*(1), *xtrace-info*(1) for the thread ids
