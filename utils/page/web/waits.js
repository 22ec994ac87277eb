// The timeline's waits: when each thread was off the CPU, why, and who woke it.

// By the keys of waits.h. The colours are --wait-KEY in theme.css.
const WAIT_STATES = {
  gil: 'GIL',
  lock: 'Lock or queue',
  io: 'I/O',
  child: 'Child',
  sleep: 'Sleep',
  preempted: 'Preempted',
  other: 'Other',
};

const WAIT_ROW = 16;

const hasWaits = () => data.page.hasWaits[0] === 1;
const hasCpu = () => data.page.hasCpu[0] === 1;
const stateOfWait = wait => data.waitReasons.state[data.waits.reason[wait]];
const titleOfWait = wait => data.waitReasons.title[data.waits.reason[wait]];
const capitalised = text => text[0].toUpperCase() + text.slice(1);

function makeWaitState(key) {
  const swatch = make('span.kind.wait');

  swatch.style.background = `var(--wait-${key})`;
  return make('span', {}, swatch, WAIT_STATES[key]);
}

function makeWaitLegend() {
  const states = new Set(data.waitTotals.state);

  return make(
    'span.note.states',
    {},
    make('span', {}, 'Waits, above the calls that they turn grey:'),
    Object.keys(WAIT_STATES)
      .filter(key => states.has(key))
      .map(makeWaitState),
    data.waits.isEstimate.includes(1) && make('span', {}, 'Striped ones are approximate.'),
  );
}

// It gives each track that has any its `waits`, as { from, to } in data.waits.
class Waits {
  constructor(tracks) {
    const { count, track, gap, length } = data.waits;

    this.tracks = tracks;
    this.start = new Float64Array(count);
    this.end = new Float64Array(count);
    for (let at = 0; at < count; ) {
      const row = track[at],
        from = at;

      for (let time = 0; track[at] === row; at++) {
        this.start[at] = time += gap[at];
        this.end[at] = time += length[at];
      }
      tracks.list[row].waits = { from, to: at };
    }
  }

  // The waker's track and when it acted, or null if it has no track or the wait has no one waker.
  wakingOf(wait) {
    const { wakerPlace, delay, merged, flags } = data.waits;

    return wakerPlace[wait] && !merged[wait] && !(flags[wait] & FLAGS.cutEnd)
      ? { track: this.tracks.list[wakerPlace[wait] - 1], time: this.end[wait] - delay[wait] }
      : null;
  }

  nameOfCallAt(track, time) {
    const { slice } = this.tracks.innermostAt(track, time);

    return data.slices.frames[slice] === 1 && data.functions.name[data.slices.function[slice]];
  }

  wakerFacts(wait) {
    const { wakerTid, wasHeld, delay } = data.waits;
    const waking = this.wakingOf(wait);
    const call = waking && this.nameOfCallAt(waking.track, waking.time);

    return [
      wakerTid[wait] && [
        wasHeld[wait] ? 'Held by' : 'Woken by',
        waking ? this.tracks.threadName(waking.track) : `thread ${wakerTid[wait]}`,
      ],
      call && [wasHeld[wait] ? 'Let go in' : 'Woken from', call],
      waking && delay[wait] && ['Went on', `${formatTime(delay[wait])} after that`],
    ];
  }

  describe({ track, wait }) {
    const { off, length, merged, timedOut, isEstimate, flags } = data.waits;
    const call = this.nameOfCallAt(track, (this.start[wait] + this.end[wait]) / 2);
    const where = [
      ['Starts at', formatMoment(this.start[wait], Math.max(length[wait] / 100, 1))],
      ['Thread', this.tracks.threadName(track)],
    ];
    const remarks = [
      timedOut[wait] && 'timed out',
      isEstimate[wait] && 'approximate: known only from CPU times',
      ...['cutStart', 'cutEnd'].map(flag => flags[wait] & FLAGS[flag] && FLAG_TEXTS[flag]),
    ].filter(Boolean);

    if (merged[wait])
      return {
        title: `${formatCount(merged[wait] + 1)} short waits, merged`,
        facts: [
          ['Duration', `${formatTime(off[wait])} in all, over ${formatTime(length[wait])}`],
          ['The longest', titleOfWait(wait)],
          ...where,
        ],
      };
    return {
      title: capitalised(titleOfWait(wait)),
      facts: [
        ['Duration', formatTime(off[wait])],
        call && ['In', call],
        ...this.wakerFacts(wait),
        ...where,
        remarks.length && ['Note', remarks.join('; ')],
      ],
    };
  }

  // A thread's time in each state, as facts.
  totalsOf({ row }) {
    const { track, state: key, time, waits } = data.waitTotals;

    return rowsOf(data.waitTotals)
      .filter(at => track[at] === row)
      .map(at => [makeWaitState(key[at]), `${formatTime(time[at])}, in ${plural(waits[at], 'wait')}`]);
  }
}
