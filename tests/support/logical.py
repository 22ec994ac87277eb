"""Reading the logical tree, which --awaits gives."""

from harness import MARKS_AFTER, MARKS_BEFORE, marks


def logical_tree(trace, *options):
    """As Trace.tree, over all threads, but only <await> and the functions of the main module."""
    stack = [[]]
    for event in trace.events("--awaits", *options):
        if event["event"] == "enter":
            stack.append([marks(event, MARKS_BEFORE) + event["name"]])
        elif event["event"] == "exit":
            name, *inner = stack.pop()
            if "." in name or name.strip("^>").startswith("<") != (name == "<await>"):
                stack[-1] += inner
            elif event["kind"] in ("python", "await", "region"):
                inside = f"({' '.join(inner)})" if inner else ""
                stack[-1].append(name + inside + marks(event, MARKS_AFTER))
            else:
                stack[-1] += inner
    assert len(stack) == 1
    return " ".join(stack[0])


def spans(trace, *options):
    """The start and the end of each frame, by name."""
    found, stack = {}, []
    for event in trace.events(*options):
        if event["event"] == "enter":
            stack.append(event["time_ns"])
        elif event["event"] == "exit":
            found.setdefault(event["name"], []).append((stack.pop(), event["time_ns"]))
    return found
