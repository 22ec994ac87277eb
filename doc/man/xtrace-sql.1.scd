xtrace-sql(1)

# NAME

xtrace-sql - run a query over a trace's calls

# SYNOPSIS

*xtrace sql* [_options_] _query_

# DESCRIPTION

Loads what the filters leave of a trace into a temporary SQLite database, and runs
one query that reads it. The database is in *TMPDIR*, and takes about 50 bytes for
each call. For several queries, keep it with *xtrace export -o trace.db*. In Python,
*xtrace.load().table()* gives *calls* to DuckDB, polars, pandas and pyarrow.

Times are in nanoseconds. They are as recorded in every format, unless *--times net*
is given. The status is 2 if the query is wrong or fails.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, the filters, colour and the pager.

*--format* text|json|csv
	What to write. JSON has *complete*, *gaps*, *times*, the names in *columns*,
	and *rows* with an object for each. A name that repeats gets a number, as in
	*id:1*. A blob is in hexadecimal.

# CALLS

*calls* has a row for each call. So that no time is lost, it also has one for each
time that a generator or a coroutine is resumed, and for each frame that began
before the trace, the process or the time range did. With *--awaits*, a coroutine's
call is one row, and its awaits are rows of the function *<await>*. Sampled frames
have no rows; their time is in the self time of the traced calls.

*id*, *parent*
	The row, and the one around it, or null. Ids count from 1 in the order in which
	frames begin, thread by thread. Other filters give other ids.

*function*
	An *id* in *functions*.

*host*, *rank*
	Where it ran. *rank* is null outside a parallel job.

*process*, *thread*
	Numbers that, unlike pids and tids, are unique in the trace. *thread* is an
	*id* in *threads*.

*lane*
	The name of the asyncio task or greenlet, or null.

*depth*
	0 for an outermost frame.

*start_ns*
	Since the trace's first event, and always as recorded.

*elapsed_ns*
	From the call's first entry to its last exit, with its awaits. A generator's
	ends at its first yield. It is null in a row that is no call, and in a call
	that was suspended if *-C* or the recording has dropped some of its runs.

*total_ns*, *self_ns*
	The time of this frame, and that less the frames shown in it.

*is_call*
	0 if *flags* has *inherited*, *resume* or *clipped_start*; else 1.

*is_recursive*
	1 inside another frame of the same function.

*flags*
	Those that apply, with commas between. *inherited*, *resume* and *clipped_start*
	say how the frame began, and *suspend*, *raised*, *unfinished* and *clipped_end*
	how it ended. See *xtrace-replay*(1).

*call_file*, *call_line*
	With *record --call-sites*, the line that made the call.

*args*, *retval*, *exception*
	With *record -A* and *-R*: the arguments as a JSON object of texts, the result
	or the exception as text, and the exception's type.

Grouped by *function*, these equal the columns of *xtrace-report*(1) with the same
filters and *--times*, and for a sampled trace *--no-samples*:

[[ *Report*
:[ *Query*
|  calls
:  sum(is_call)
|  self_ns
:  sum(self_ns)
|  total_ns
:  sum(total_ns) FILTER (WHERE NOT is_recursive)

If a query uses *count*() without *is_call*, or *sum*() and *total_ns* without
*is_recursive*, and the trace has rows for which that matters, *sql* says so.

# OTHER TABLES

*functions*
	*id*, *name*, *public_name*, *module*, *qualname*, *kind*, *file* and *line*, as in
	*xtrace-report*(1); *package*; and *is_own*, which is 1 in the project's code.
	It has all that the trace names, whatever the filters.

*threads*
	*id*, *name*, *tid*, *process*, *pid*, *host*, *rank*, and the process's *command*.

*gaps*
	What the trace lacks: *reason*, *pid*, *process* and *requested*. See LOSSES in
	*xtrace*(1).

*info*
	A *value* for each *key*: *command*, *complete*, *times*, *estimated*, *total_ns*
	and *tracer_ns*. Each *note* is a sentence on how far to trust the times.

A byte of text that is not UTF-8 becomes the four characters \\xNN.

# EXAMPLES

```
xtrace sql 'SELECT name, sum(is_call) AS calls, sum(self_ns) / 1e6 AS self_ms
  FROM calls JOIN functions ON function = functions.id
  GROUP BY function ORDER BY self_ms DESC LIMIT 10'
xtrace sql -d job 'SELECT host, rank, sum(self_ns) FROM calls GROUP BY 1, 2'
xtrace sql "SELECT json_extract(args, '$.sql'), sum(is_call) FROM calls
  WHERE args IS NOT NULL GROUP BY 1"
```

# SEE ALSO

*xtrace*(1), *xtrace-export*(1), *xtrace-report*(1)
