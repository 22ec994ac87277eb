xtrace-merge(1)

# NAME

xtrace-merge - copy several traces into one that stands alone

# SYNOPSIS

*xtrace merge* *-o* _out_ [*--clock-offset* _host_=_time_]... _dir_...

# DESCRIPTION

Copies each data directory, and those in each folder of traces, into the folder
_out_, with the clock offsets. Every reading command takes that folder as one trace,
on any machine, and the originals may then be deleted. To read traces where they
are, you need not merge them; see SEVERAL TRACES in *xtrace*(1).

_out_ must be new or empty. A damaged trace is copied too, so that its gap stays.
One that is still being recorded is refused, and so is one that holds a symbolic link.

# OPTIONS

*-o*, *--output* _out_
	The folder to write.

*--clock-offset* _host_=_time_
	See *xtrace*(1). It is stored in _out_/clock-offsets.

*-d*, *--data* _dir_
	The same as _dir_.

# EXAMPLES

```
xtrace merge -o job.data node1.data node2.data
xtrace merge -o job.data --clock-offset node2=1.5ms ranks
```

# SEE ALSO

*xtrace*(1)
