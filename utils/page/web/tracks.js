// The timeline's model: its tracks, their slices and marks, and where each goes.

// As in walk.h; slices.c checks that.
const FLAGS = {
  inherited: 4,
  resume: 8,
  cutStart: 16,
  suspend: 32,
  raised: 64,
  unfinished: 128,
  cutEnd: 256,
};

// A slice with this flag is a stretch of the tracer's, and its function is NONE.
const TRACER_FLAG = 2048;

// As in slices.h.
const IDLE_FLAG = 1;
const FIRST_IDLE_FLAG = 2;

const processName = row =>
  data.tracks.pid[row] + (data.tracks.place[row] && ` (${data.tracks.place[row]})`);

const FLAG_TEXTS = {
  inherited: 'began before this thread was recorded',
  resume: 'resumed',
  cutStart: 'began before the time range',
  suspend: 'suspended at its end',
  raised: 'raised an exception',
  unfinished: 'never finished',
  cutEnd: 'ended after the time range',
};

const GROUP_HEIGHT = 22;
const STRIP = 10; // above a track's levels, for its marks and a lane's life
const THIN_ROW = 2;
const MOST_THIN_ROWS = 12;

// A thread with more tasks and greenlets than this starts with their rows hidden.
const MOST_OPEN_LANES = 12;

// A thread is idle if it mostly waits for work, and does less than this share of the busiest's.
const IDLE_THREAD_SHARE = 0.05;

const ownBusyTime = ({ row }) => data.tracks.running[row] - data.tracks.idle[row];
const busyTime = thread =>
  thread.lanes
    .filter(lane => lane.isSpare)
    .reduce((sum, lane) => sum + ownBusyTime(lane), ownBusyTime(thread));

function formatMerged(slice) {
  const { frames, resumes } = data.slices;

  return formatEntries(frames[slice] - resumes[slice], resumes[slice]);
}

// Among some spans that are in order, the one that is at this time, or else the nearest.
function nearestSpan({ start, end }, { from, to }, time) {
  const next = lowerBound(end, time, from, to - 1);

  return next > from && time - end[next - 1] < start[next] - time ? next - 1 : next;
}

// A track is { row, isLane, isSpare, levels, marks, waits, groups, thread, lanes, isOpen, top,
// height }, and a level { from, to } in data.slices. A group is a heading that can hide the tracks
// below it. A lane repeats some of its thread's frames, unless it is a spare row; see packing.h.
class Tracks {
  constructor() {
    this.list = rowsOf(data.tracks).map(row => ({
      row,
      isLane: data.tracks.kind[row] !== 'thread',
      isSpare: data.tracks.kind[row] === 'spare',
      levels: [],
      marks: [],
      lanes: [],
    }));
    this.unfolded = this.readSlices();
    this.setFolded(state.isFolded);
    this.waits = new Waits(this);
    for (const mark of rowsOf(data.marks).sort((a, b) => data.marks.time[a] - data.marks.time[b])) {
      const track = this.list[data.marks.track[mark]];

      track.marks.push(mark);
      if (track.isLane && !track.isSpare) this.list[data.marks.thread[mark]].marks.push(mark);
    }
    this.group();
    this.first = data.tracks.first.reduce((least, time) => Math.min(least, time));
    this.last = data.tracks.last.reduce((most, time) => Math.max(most, time), this.first + 1);
    this.layOut();
  }

  readSlices() {
    const { slices, levels } = data;
    const start = (slices.start = new Float64Array(slices.count)),
      end = (slices.end = new Float64Array(slices.count));
    const byTrack = this.list.map(() => []);

    for (let row = 0, at = 0; row < levels.count; row++) {
      const level = { from: at, to: at + levels.slices[row] };

      for (let time = 0; at < level.to; at++) {
        start[at] = time += slices.gap[at];
        end[at] = time += slices.length[at];
        if (slices.flags[at] & TRACER_FLAG) slices.function[at] = NONE;
      }
      byTrack[levels.track[row]].push(level);
    }
    delete slices.gap;
    return { slices, levels: byTrack };
  }

  // This replaces data.slices, so the numbers of slices change.
  setFolded(isFolded) {
    if (isFolded) this.folded ??= foldSlices(this.unfolded);

    const { slices, levels } = isFolded ? this.folded : this.unfolded;

    data.slices = slices;
    Object.assign(this, { isFolded, start: slices.start, end: slices.end });
    for (const track of this.list) track.levels = levels[track.row];
  }

  // An array of threads for each process. The busiest come first, in both.
  findProcesses() {
    const { process, pid } = data.tracks;
    const processes = [];
    let thread;

    for (const track of this.list) {
      const { row } = track;

      if (track.isLane) {
        thread.lanes.push(track);
      } else {
        if (!thread || process[row] !== process[thread.row] || pid[row] !== pid[thread.row])
          processes.push([]);
        processes.at(-1).push((thread = track));
      }
      track.thread = thread;
    }
    for (const threads of processes) threads.sort((a, b) => busyTime(b) - busyTime(a));
    return processes.sort((a, b) => busyTime(b[0]) - busyTime(a[0]));
  }

  // Sets `order`, which has the tracks from the top, and their groups.
  group() {
    const { pid, tid, command, idle } = data.tracks;
    const processes = this.findProcesses();
    const charts = MemoryChart.readAll();
    const least = IDLE_THREAD_SHARE * busyTime(processes[0][0]);
    const isIdle = thread => busyTime(thread) < Math.min(least, idle[thread.row]);
    const makeInner = (title, count, isOpen) => ({
      title,
      note: formatCount(count),
      isOpen,
      isInner: true,
      gaps: [],
    });

    this.order = [];
    this.busyCount = 0;
    for (const threads of processes) {
      const [{ row }] = threads;
      const busy = threads.filter(thread => !isIdle(thread));
      const process = {
        title: `Process ${processName(row)}${busy.length ? '' : ' (idle)'}`,
        note: shortCommand(command[row]),
        isOpen: busy.length > 0,
        chart: charts.get(data.tracks.process[row]),
        gaps: rowsOf(data.gaps).filter(
          gap => !data.gaps.trace[gap] && data.gaps.pid[gap] === pid[row],
        ),
      };
      const idlers = makeInner('Idle threads', threads.length - busy.length, false);

      this.busyCount += busy.length;
      for (const thread of [...busy, ...threads.filter(isIdle)]) {
        const { length } = thread.lanes;
        const isSpare = length > 0 && thread.lanes[0].isSpare;
        const kind = isSpare ? 'Concurrent work' : 'Tasks and greenlets';
        const title = `${kind} of thread ${tid[thread.row]}`;
        const lanes = makeInner(title, length, isSpare || length <= MOST_OPEN_LANES);

        if (isSpare) thread.lanes.sort((a, b) => ownBusyTime(b) - ownBusyTime(a));
        thread.groups = busy.length && isIdle(thread) ? [process, idlers] : [process];
        thread.isOpen = this.list.length === 1;
        for (const lane of thread.lanes) lane.groups = [...thread.groups, lanes];
        this.order.push(thread, ...thread.lanes);
      }
    }
  }

  // How many of its levels are of full height.
  fullLevels(track) {
    const share = clamp(Math.round(30 / this.busyCount), 6, 15);
    const folded = track.isLane && !track.isSpare ? 3 : track.thread.lanes[0]?.isSpare ? 6 : share;

    return track.isOpen ? track.levels.length : Math.min(folded, track.levels.length);
  }

  // From the top of the track.
  levelTop(track, level) {
    const full = Math.min(level, this.fullLevels(track));
    const head = STRIP + (track.waits ? WAIT_ROW : 0);

    return head + full * ROW + Math.min(level - full, MOST_THIN_ROWS) * THIN_ROW;
  }

  // `items` are the groups, charts and tracks that are shown, from the top.
  layOut() {
    const seen = new Set();

    this.items = [];
    this.height = 0;

    const place = (item, height) => {
      this.items.push(Object.assign(item, { top: this.height, height }));
      this.height += height;
    };

    for (const track of this.order) {
      const isShown = track.groups.every(group => {
        if (!seen.has(group)) {
          place(group, GROUP_HEIGHT);
          if (group.chart && group.isOpen) place(group.chart, CHART_HEIGHT);
        }
        seen.add(group);
        return group.isOpen;
      });

      if (isShown) place(track, Math.max(this.levelTop(track, track.levels.length) + 4, 36));
    }
    this.bottoms = this.items.map(item => item.top + item.height);
  }

  itemIndexAt(y) {
    return lowerBound(this.bottoms, y, 0, this.items.length);
  }

  // The slice of a level that is at this time, or else the nearest.
  nearest(level, time) {
    return nearestSpan(this, level, time);
  }

  // The place of the innermost call at this time, or else of the track.
  innermostAt(track, time) {
    let place = { track };

    for (const [level, slices] of track.levels.entries()) {
      const slice = this.nearest(slices, time);

      if (this.start[slice] > time || this.end[slice] < time) break;
      place = { track, level, slice };
    }
    return place;
  }

  // The slice that this one is inside. Of two that touch at a moment, the later has it.
  parent({ track, level, slice }) {
    return this.nearest(track.levels[level - 1], (this.start[slice] + this.end[slice]) / 2 + 0.25);
  }

  // The longest slice directly inside this one, or NONE.
  longestChild({ track, level, slice }) {
    const { from, to } = track.levels[level + 1] ?? { from: 0, to: 0 };
    const { length } = data.slices;
    let best = NONE;

    for (
      let at = lowerBound(this.start, this.start[slice], from, to);
      at < to && this.end[at] <= this.end[slice];
      at++
    )
      if (best === NONE || length[at] > length[best]) best = at;
    return best;
  }

  // Calls `visit` for the slices of threads, which include those of their lanes, and of spare rows.
  forEachSlice(visit) {
    for (const track of this.list) {
      if (track.isLane && !track.isSpare) continue;
      track.levels.forEach(({ from, to }, level) => {
        for (let slice = from; slice < to; slice++) visit(slice, track, level);
      });
    }
  }

  // The place of a coroutine's first step, in the row of the task that ran from `start` to `end`.
  // It is that of the task if the step has been merged, and undefined if the task has no row.
  firstStepAt(fn, start, end) {
    const stepsAt = track =>
      track.levels
        .map((slices, level) => ({ track, level, slice: this.nearest(slices, start + 0.25) }))
        .filter(({ slice }) => this.start[slice] <= start && start <= this.end[slice]);
    const tasks = this.list
      .filter(({ isLane, row }) => isLane && data.tracks.last[row] >= end)
      .map(stepsAt)
      .filter(steps => steps.length);

    return (
      tasks.flat().find(({ slice }) => data.slices.function[slice] === fn) ??
      (tasks.length ? { track: tasks[0][0].track } : undefined)
    );
  }

  laneAt(thread, slice) {
    return thread.lanes.find(({ levels }) => {
      const run = levels.length ? this.nearest(levels[0], this.start[slice] + 0.25) : NONE;

      return (
        data.slices.frames[run] === 1 &&
        this.start[run] <= this.start[slice] &&
        this.end[slice] <= this.end[run]
      );
    });
  }

  // Its recorded arguments and result, as facts.
  valuesOf(track, slice) {
    const { count, thread, start, length, function: fn, lines } = data.values;

    for (let row = 0; row < count; row++)
      if (
        start[row] === this.start[slice] &&
        length[row] === data.slices.length[slice] &&
        fn[row] === data.slices.function[slice] &&
        thread[row] === track.thread.row
      )
        return lines[row]
          .split('\n')
          .slice(0, -1)
          .map(line => line.split('\t'))
          .map(([label, value]) => [label, make('code', {}, value)]);
    return [];
  }

  describeSlice({ track, slice }) {
    const { function: fn, frames, length, idle, flags } = data.slices;
    const name = data.functions.name[fn[slice]];
    const lane = track.isLane ? track : this.laneAt(track, slice);
    const remarks = Object.keys(FLAGS).filter(flag => flags[slice] & FLAGS[flag]);
    const where = [
      ['Starts at', formatMoment(this.start[slice], Math.max(length[slice] / 100, 1))],
      ['Thread', this.threadName(track.thread)],
      lane && !lane.isSpare && [this.laneKind(lane), data.tracks.name[lane.row]],
    ];

    if (fn[slice] === NONE)
      return {
        title: TRACER_WORK,
        facts: [
          ['Duration', formatTime(length[slice])],
          ...where,
          ['Note', 'analysing code, naming functions or waiting for the recorder'],
        ],
      };
    if (frames[slice] > 1)
      return {
        heading: 'These calls',
        title: `${formatMerged(slice)}, merged`,
        facts: [
          ['Merged', `${formatMerged(slice)}; the longest is ${name}`],
          [
            'Duration',
            `${formatSpan(length[slice] - idle[slice])} in all, ` +
              `over ${formatTime(length[slice])}`,
          ],
          ...where,
        ],
      };
    return {
      heading: flags[slice] & (FLAGS.resume | FLAGS.suspend) ? 'This step of a call' : 'This call',
      title: name,
      fn: fn[slice],
      facts: [
        ['Duration', formatSpan(length[slice])],
        ...this.valuesOf(track, slice),
        ...where,
        flags[slice] & IDLE_FLAG && ['Idle', 'it waits for work'],
        remarks.length && ['Note', remarks.map(flag => FLAG_TEXTS[flag]).join('; ')],
      ],
    };
  }

  threadName({ row }) {
    return `${data.tracks.name[row]} ${data.tracks.tid[row]}`;
  }

  laneKind({ row }) {
    return data.tracks.kind[row] === 'greenlet' ? 'Greenlet' : 'Task';
  }

  describeTrack(track) {
    const { name, first, last, running, frames, levels, creator, file, line } = data.tracks;
    const { row } = track;
    const size = ['Frames', `${formatCount(frames[row])}, on ${plural(levels[row], 'level')}`];

    if (track.isSpare)
      return {
        title: 'Work that ran beside its caller, or beside other work of that call',
        facts: [['In calls', formatTime(running[row])], size],
      };
    if (!track.isLane)
      return {
        title: `Thread ${this.threadName(track)}`,
        facts: [
          ['Process', processName(row)],
          ['In calls', formatTime(running[row])],
          data.tracks.idle[row] && ['Busy', `${formatTime(busyTime(track))}; the rest is idle`],
          size,
          ...this.waits.totalsOf(track),
        ],
      };
    return {
      title: `${this.laneKind(track)}: ${name[row]}`,
      facts: [
        ['Running', formatTime(running[row])],
        ['Suspended', formatTime(last[row] - first[row] - running[row])],
        creator[row] && ['Created by', creator[row]],
        file[row] && ['Created at', formatPlace(inProject(file[row]), line[row])],
        ['Thread', this.threadName(track.thread)],
        size,
      ],
    };
  }

  describeMark({ track, mark }) {
    return {
      title: `${data.marks.isLogged[mark] ? 'Log' : 'Mark'}: ${data.marks.text[mark]}`,
      facts: [
        ['At', formatMoment(data.marks.time[mark], 1000)],
        ['Thread', this.threadName(track.thread)],
      ],
    };
  }

  describeGroup({ title, note, gaps, isInner }) {
    return {
      title,
      facts: [
        [isInner ? 'Shown' : 'Command', note],
        ...gaps.map(gap => ['Lacks', data.gaps.reason[gap]]),
      ],
    };
  }

  // A place is { track }, { track, level, slice }, { track, mark }, { track, wait } or { group }.
  describe(place) {
    if (place.group) return this.describeGroup(place.group);
    if ('mark' in place) return this.describeMark(place);
    if ('wait' in place) return this.waits.describe(place);
    return 'slice' in place ? this.describeSlice(place) : this.describeTrack(place.track);
  }
}
