xtrace-ctl(1)

# NAME

xtrace-ctl - start, stop or take a snapshot of a running recording

# SYNOPSIS

*xtrace ctl* *start*|*stop* [_dir_]

*xtrace ctl* *snapshot* [_dir_] [*-o* _output_]

# DESCRIPTION

Controls the recording in the data directory _dir_, in all its processes and
threads. Only the directory's owner can. _dir_ may also be given with *-d*; see
*xtrace*(1).

*stop*
	Pause. The calls that are open end at that moment, marked as unfinished.

*start*
	Go on, or begin a recording that was made with *--paused*. Each thread's
	tree starts again inside the Python frames that are open at its next call or
	return. Those are marked as inherited, and are not counted as calls. C
	functions that are open by then are not shown.

	A Python thread that is blocked has its frames at once, as the recorder reads
	them from outside. They end as unfinished when the thread wakes, and its own
	begin. That needs the rights that *xtrace-stacks*(1) does, and is not done
	with *--waits*.

*snapshot*
	Copy all that has been recorded up to now to a new directory, which every
	reading command takes as a trace of its own, and print its path. The
	recording goes on.

A pause and a snapshot's end are requested gaps, so the trace stays complete.

*start* and *stop* also work while a traced thread outlives the recorder.
*snapshot* does not, and is refused if it would use the disk's reserve.

# OPTIONS

*-o*, *--output* _output_
	The snapshot's directory, which must not exist. The default is the first
	free one of _dir_.1, _dir_.2 and so on.

# EXIT STATUS

0 for success. 2 for bad usage, a recording that has ended or has stopped for
good, or a snapshot that could not be written.

# EXAMPLES

```
xtrace record --paused --keep-last 100M -d server.data ./server &
xtrace ctl start server.data
xtrace report -d "$(xtrace ctl snapshot server.data)"
```

# SEE ALSO

*xtrace*(1), *xtrace-record*(1)
