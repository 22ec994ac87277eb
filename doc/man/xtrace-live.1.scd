xtrace-live(1)

# NAME

xtrace-live - record to a temporary directory, then replay

# SYNOPSIS

*xtrace* [*live*] [_options_] *--python*[=_exe_] _script_ [_arguments_]

*xtrace* [*live*] [_options_] *-m* _module_ | *-c* _code_ [_arguments_]

*xtrace* [*live*] [_options_] [*--*] _command_ [_arguments_]

# DESCRIPTION

Records the program, replays the trace once it has ended, and removes the trace.
It takes the options of *xtrace-record*(1) and *xtrace-replay*(1), except *-d*
and those for attaching: its *--pid* is the filter. Its exit status is that of
*record*.

The word *live* may be left out when the next one is an option or contains a
slash.

# EXAMPLES

```
xtrace --python app.py
xtrace -D 3 -c 'import json; json.dumps([1])'
xtrace live --own-code -t 1ms pytest -q
```

# SEE ALSO

*xtrace*(1)
