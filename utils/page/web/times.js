// How far a time can be trusted. utils/analysis/times.h has the rules and the words.

// The bits of a table's column `rough`, as profile.c sets them.
const ROUGH = { total: 1, self: 2, totalChange: 4, selfChange: 8 };

const TRACER_WORK = "xtrace's own work";

// What goes before a figure of this row.
const roughMark = (table, row, figure) => (table.rough[row] & ROUGH[figure] ? '~' : '');

// A row's 'total' or 'self', alone or with its share of the whole.
const formatFigure = (table, row, figure) =>
  roughMark(table, row, figure) + formatTime(table[figure][row]);
const formatPart = (table, row, figure) =>
  `${formatFigure(table, row, figure)} (${formatShare(table[figure][row], data.traces.total[0])})`;

// A span of the timeline, or one call of a function whose total has this mark.
function formatSingle(time, mark = '') {
  const { resolution, unresolved, roughLimit } = data.traces;

  if (time < resolution[0]) return unresolved[0];
  return (roughLimit[0] && time <= roughLimit[0] ? '~' : mark) + formatTime(time);
}

function makeTimesNotice() {
  const { notes, traces, functions, topDown } = data;
  const subjects = isComparison() ? ['After. ', 'Before. ', 'Note: '] : [''];
  const sentences = subjects.flatMap((subject, trace) =>
    rowsOf(notes)
      .filter(note => notes.trace[note] === trace)
      .map((note, i) => (i ? '' : subject) + notes.text[note]),
  );

  // The last function, which stands for those left out, is seldom shown.
  const hasRough =
    functions.rough.subarray(0, listedCount()).some(Boolean) ||
    topDown.rough.subarray(1).some(Boolean) ||
    traces.roughLimit[0];

  if (traces.isNet[0]) sentences.push('The timeline is as recorded');
  if (hasRough) sentences.push(traces.legend[traces.roughLimit[1] ? 1 : 0]);
  return notes.count && make('p.soft.times', {}, `${sentences.join('. ')}.`);
}
