xtrace-slowest(1)

# NAME

xtrace-slowest - list a function's slowest calls, and show why the slowest was slow

# SYNOPSIS

*xtrace slowest* [_options_] _pattern_

# DESCRIPTION

Lists the slowest calls of the functions with exactly this name, or else of those
that match the pattern. A region's name works too. Each call has its elapsed time,
its start, its thread, any arguments that *record -A* stored, and an id. Every
reading command takes that id with *--call*.

The elapsed time runs from the first entry to the last exit, so a coroutine's
includes its awaits. The command reads the logical tree by itself; see AWAITS in
*xtrace*(1). A recursion counts once. A call that began before the trace or the
time range is left out, and one that never ended has its time so far.

A second table shows where the slowest call took longer than a typical call of its
function. That is the mean of the middle half of those calls, by elapsed time, and
of at most 2,048 of them. Calls that *record --keep-slow* has dropped are in the
count and the median, but leave no typical call to compare with.

[[ *Column*
:[ *Meaning*
|  EXTRA
:  How much longer this call path took in the slowest call
|  SLOWEST, TYPICAL
:  Its time in the slowest call, and in a typical one
|  CALLS, USUAL
:  Its calls in the slowest call, and in a typical one

A path needs 3% of the whole difference to be shown, or more if there would be over
30. "(5 more)" stands for library frames that merely lead to the one shown. If one
path has most of the difference, a last line names it. With *record --call-sites*,
that line says where the project's code made the call.

The status is 2 if no call matches.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, the filters, colour and the pager.

*--top* _n_
	List this many calls. The default is 10.

*--format* text|json
	What to write.

# JSON

*calls* is slowest first. Each has *name*, *start_ns*, *elapsed_ns*, *pid*, *tid*,
*process*, *thread* and *id*, and where they apply *args*, *raised*, *suspend*,
*unfinished* and *clipped*, as in *xtrace-replay*(1). An id holds for one recording.

*call_count* counts all calls that matched, and *dropped_count*, if present, those
of them that were dropped. *median_ns* and *typical_count* are of
the slowest call's function. *difference* has the second table's rows, depth first,
with *name*, *depth*, *skipped*, *elapsed_ns*, *calls*, *typical_elapsed_ns* and
*typical_calls*; the last two are null if there is no other call. With call sites,
rows also have *call_file* and *call_line*.

# EXAMPLES

```
xtrace slowest shop.views.checkout
xtrace slowest 'shop.views.*' --top 3 --format json
xtrace replay --call 0-4d2-1c9c380-7a1 --own-code
```

# SEE ALSO

*xtrace*(1), *xtrace-summary*(1)
