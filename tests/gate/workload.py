"""Writes the trace that `make gate` has xtrace read. It is the same on every machine."""

import sys

import forge

FUNCTIONS = 40
ROUNDS = 500


def main(directory: str) -> None:
    steps = [(forge.CALL, 1)]
    for number in range(ROUNDS):
        chain = [2 + (number * depth) % (FUNCTIONS - 1) for depth in range(1, 11)]
        steps += [(forge.CALL, function) for function in chain] + [(forge.RETURN, 0)] * len(chain)
    steps.append((forge.RETURN, 0))
    events = [forge.event(*step, 100 * time) for time, step in enumerate(steps, 1)]
    names = [forge.function(number, f"f{number}") for number in range(1, FUNCTIONS + 1)]
    log = forge.log(*names, forge.record(forge.EXIT, [1]))
    forge.write_trace({"events": forge.chunk(events), "1.log": log}, directory)


if __name__ == "__main__":
    main(sys.argv[1])
