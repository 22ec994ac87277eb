// Numbers and places as people read them.

const TIME_UNITS = [
  [1e9, 's'],
  [1e6, 'ms'],
  [1e3, 'µs'],
  [1, 'ns'],
];
const GROUPED = new Intl.NumberFormat('en-US');

// A notebook adds what it calls its cells, such as "In[3]", by the base names of their files.
const FILE_LABELS = new Map(
  JSON.parse(document.querySelector('meta[name=file-labels]')?.content ?? '[]'),
);

const unitOf = time => TIME_UNITS.find(([size]) => time >= size) ?? TIME_UNITS.at(-1);
const formatCount = count => GROUPED.format(count);
const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
const formatShare = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
const baseName = path => path.slice(path.lastIndexOf('/') + 1);
const labelOfFile = path => FILE_LABELS.get(baseName(path)) ?? path;
const labelFilesIn = text => text.replace(/(?<![^ (])[^ (]+(?=:\d)/g, labelOfFile);
const formatPlace = (file, line) => (line ? `${labelOfFile(file)}:${line}` : file);

// Without the program's folder, which would take the arguments' room.
const shortCommand = command => command.replace(/^[^ ']*\//, '');

function inProject(path) {
  const folder = `${data.traces.project[0]}/`;

  return folder.length > 1 && path.startsWith(folder) ? path.slice(folder.length) : path;
}

function formatTime(time) {
  const [size, unit] = unitOf(time);
  const value = time / size;

  return `${value.toFixed(size === 1 || value >= 1000 ? 0 : value >= 100 ? 1 : 2)} ${unit}`;
}

// As units_bytes() in units.c.
function formatBytes(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);

  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

// A moment, with the digits that tell it from one `step` away.
function formatMoment(time, step) {
  const [size, unit] = unitOf(Math.max(time, step));
  const digits = clamp(Math.ceil(Math.log10(size / step) - 1e-9), 0, Math.log10(size));

  return `${(time / size).toFixed(digits)} ${unit}`;
}

// The option of xtrace that chooses at least this time.
function formatRangeOption(from, to) {
  const step = 10 ** Math.max(Math.floor(Math.log10(to - from)) - 1, 0);
  const write = steps =>
    formatMoment(steps * step, step)
      .replace(' ', '')
      .replace('µ', 'u');

  return `-r ${write(Math.floor(from / step))}~${write(Math.ceil(to / step))}`;
}

function formatChange(change, format) {
  return change ? (change > 0 ? '+' : '−') + format(Math.abs(change)) : '0';
}

// Such as "2 ms → 3 ms (+50.0%)".
function formatComparison(before, after, format) {
  const share = formatChange(after - before, change => formatShare(change, before));
  const remark = before === after ? 'same' : !before ? 'new' : !after ? 'gone' : share;

  return `${format(before)} → ${format(after)} (${remark})`;
}

// Such as "3 calls and 5 resumes".
const formatEntries = (calls, resumes) =>
  [(calls || !resumes) && plural(calls, 'call'), resumes && plural(resumes, 'resume')]
    .filter(Boolean)
    .join(' and ');

function formatCalls(calls, resumes) {
  return formatCount(calls) + (resumes ? `, and ${plural(resumes, 'resume')}` : '');
}

// The same for a row that counts the calls of this function.
const formatCallsOf = (fn, table, row) =>
  isSampled(fn) ? 'unknown, as it is sampled' : formatCalls(table.calls[row], table.resumes[row]);
