// The top of the page: what was traced, the legend, what the trace lacks, and which times it has.

function makeGapNotice(trace) {
  const { gaps, traces } = data;
  const reasons = rowsOf(gaps)
    .filter(gap => gaps.trace[gap] === trace)
    .map(gap => (gaps.pid[gap] ? `in process ${gaps.pid[gap]}, ` : '') + gaps.reason[gap]);
  const subject = !isComparison() ? 'The trace' : trace ? 'The trace before' : 'The trace after';
  const spec = traces.complete[trace] ? '' : '.warning';
  const opening = [
    make('b', {}, `${subject} ${spec ? 'is incomplete' : 'has gaps that were asked for'}: `),
    reasons[0],
  ];
  const unlisted = traces.gaps[trace] - reasons.length;

  if (reasons.length < 2) return reasons.length && make(`p${spec}`, {}, opening);
  return make(
    `details${spec}`,
    {},
    make('summary', {}, opening, `; and ${formatCount(traces.gaps[trace] - 1)} more`),
    reasons.slice(1).map(reason => make('p', {}, reason)),
    unlisted && make('p', {}, `xtrace info lists the other ${formatCount(unlisted)}.`),
  );
}

function showMatchCount() {
  const count = state.matches
    ?.subarray(0, listedCount())
    .reduce((sum, isMatch) => sum + isMatch, 0);

  fill(byId('found'), state.matches && plural(count, 'function'));
}

function startNotices() {
  const { command, wall, calls } = data.traces;
  const kinds = new Set(data.functions.kind);

  document.title = `${command[0]} – xtrace`;
  byId('command').title = command[0];
  fill(byId('command'), shortCommand(command[0]));
  fill(
    byId('summary'),
    [
      formatTime(wall[0]),
      plural(calls[0], 'call'),
      data.sources.count && 'holds source code',
      data.values.count && 'holds values',
    ]
      .filter(Boolean)
      .join(' · '),
  );
  fill(
    byId('legend'),
    hasBothSides() && [
      make('span.own', {}, makeKind(), 'Project'),
      make('span.library.parted', {}, makeKind(undefined, true), 'Libraries'),
    ],
    Object.keys(KINDS)
      .filter(kind => kinds.has(kind))
      .map(kind => make('span', {}, makeKind(kind), kindLabel(kind))),
  );
  fill(
    byId('notices'),
    rowsOf(data.traces).map(makeGapNotice),
    makeTimesNotice(),
    hasMemory() && make('p.soft.memory', {}, data.memory.note[0]),
  );
  listeners.push(change => change === 'search' && showMatchCount());
}
