// How far a time can be trusted. utils/analysis/times.h has the rules and the words.

// The bits of a table's column `rough`, as profile.c and catalogue.c set them.
const ROUGH = {
  total: 1,
  self: 2,
  totalChange: 4,
  selfChange: 8,
  min: 16,
  median: 32,
  p99: 64,
  max: 128,
  cpu: 256,
  selfCpu: 512,
};

const TRACER_WORK = "xtrace's own work";

// What goes before a figure of this row.
const roughMark = (table, row, figure) => (table.rough[row] & ROUGH[figure] ? '~' : '');

// A figure of a row, alone or with its share of the whole.
const formatFigure = (table, row, figure) =>
  roughMark(table, row, figure) + formatTime(table[figure][row]);
const formatPart = (table, row, figure) =>
  `${formatFigure(table, row, figure)} (${formatShare(table[figure][row], data.traces.total[0])})`;

const unlessUnresolved = (time, text) =>
  time < data.traces.resolution[0] ? data.traces.unresolved[0] : text;

// A function's 'min', 'median', 'p99' or 'max'.
const formatSpread = (fn, figure) =>
  unlessUnresolved(data.functions[figure][fn], formatFigure(data.functions, fn, figure));

// Whether suspended calls make a function's elapsed time more than its total.
const hasAwaited = fn => data.functions.elapsed[fn] > data.functions.total[fn];
const hasAnyAwaited = () => rowsOf(data.functions).some(hasAwaited);

const INHERITED_NOTE = 'in frames that began before their thread was recorded, as through fork';

// Such frames are no calls, so their time is in a total and not in the figures of single calls.
const inheritedFact = (table, row) =>
  table.inherited[row] && ['Inherited', `${formatTime(table.inherited[row])}, ${INHERITED_NOTE}`];

// A span of the timeline.
function formatSpan(time) {
  const [limit] = data.traces.roughLimit;

  return unlessUnresolved(time, (limit && time <= limit ? '~' : '') + formatTime(time));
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
