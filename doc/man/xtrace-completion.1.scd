xtrace-completion(1)

# NAME

xtrace-completion - print a script that completes xtrace's words in a shell

# SYNOPSIS

*xtrace completion* bash|zsh

# DESCRIPTION

The script completes commands, options, their values, and the program to record.
It is made from the same tables as *--help*.

*make install* puts both scripts where their shells look for them. After any
other installation, load one from the shell's start-up file, in zsh after
*compinit*.

# EXAMPLES

```
source <(xtrace completion bash)
source <(xtrace completion zsh)
```

# SEE ALSO

*xtrace*(1)
