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

// Among some spans that are in order, the one that is at this time, or else the nearest.
function nearestSpan({ start, end }, { from, to }, time) {
  const next = lowerBound(end, time, from, to - 1);

  return next > from && time - end[next - 1] < start[next] - time ? next - 1 : next;
}

// A track is { row, isLane, levels, marks, waits, groups, thread, lanes, isOpen, top, height }, and a
// level { from, to } in data.slices. A group is a heading that can hide the tracks below it.
class Tracks {
  constructor() {
    this.list = rowsOf(data.tracks).map(row => ({
      row,
      isLane: data.tracks.kind[row] !== 'thread',
      levels: [],
      marks: [],
      lanes: [],
    }));
    this.threadCount = this.list.filter(track => !track.isLane).length;
    this.readSlices();
    this.waits = new Waits(this);
    for (const mark of rowsOf(data.marks))
      for (const row of new Set([data.marks.thread[mark], data.marks.track[mark]]))
        this.list[row].marks.push(mark);
    this.group();
    this.first = data.tracks.first.reduce((least, time) => Math.min(least, time));
    this.last = data.tracks.last.reduce((most, time) => Math.max(most, time), this.first + 1);
    this.layOut();
  }

  readSlices() {
    const { slices, levels } = data;

    this.start = new Float64Array(slices.count);
    this.end = new Float64Array(slices.count);
    for (let row = 0, at = 0; row < levels.count; row++) {
      const level = { from: at, to: at + levels.slices[row] };

      for (let time = 0; at < level.to; at++) {
        this.start[at] = time += slices.gap[at];
        this.end[at] = time += slices.length[at];
        if (slices.flags[at] & TRACER_FLAG) slices.function[at] = NONE;
      }
      this.list[levels.track[row]].levels.push(level);
    }
  }

  group() {
    const { process, pid, command } = data.tracks;
    let group, thread, lanes;

    for (const track of this.list) {
      const { row } = track;

      if (track.isLane) {
        thread.lanes.push(track);
        lanes.title = `Tasks and greenlets of thread ${data.tracks.tid[row]}`;
        lanes.note = formatCount(thread.lanes.length);
      } else {
        if (!thread || process[row] !== process[thread.row] || pid[row] !== pid[thread.row])
          group = {
            title: `Process ${pid[row]}`,
            note: command[row],
            isOpen: true,
            gaps: rowsOf(data.gaps).filter(
              gap => !data.gaps.trace[gap] && data.gaps.pid[gap] === pid[row],
            ),
          };
        thread = track;
        lanes = { isOpen: true, isInner: true, gaps: [] };
      }
      track.thread = thread;
      track.groups = track.isLane ? [group, lanes] : [group];
      track.isOpen = this.list.length === 1;
    }
  }

  // How many of its levels are of full height.
  fullLevels(track) {
    const folded = track.isLane ? 3 : clamp(Math.round(30 / this.threadCount), 6, 15);

    return track.isOpen ? track.levels.length : Math.min(folded, track.levels.length);
  }

  // From the top of the track.
  levelTop(track, level) {
    const full = Math.min(level, this.fullLevels(track));
    const head = STRIP + (track.waits ? WAIT_ROW : 0);

    return head + full * ROW + Math.min(level - full, MOST_THIN_ROWS) * THIN_ROW;
  }

  // `items` are the groups and tracks that are shown, from the top.
  layOut() {
    const seen = new Set();

    this.items = [];
    this.height = 0;

    const place = (item, height) => {
      this.items.push(Object.assign(item, { top: this.height, height }));
      this.height += height;
    };

    for (const track of this.list) {
      const isShown = track.groups.every(group => {
        if (!seen.has(group)) place(group, GROUP_HEIGHT);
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

  // Calls `visit` for the slices of threads, which include those of their lanes.
  forEachSlice(visit) {
    for (const track of this.list) {
      if (track.isLane) continue;
      track.levels.forEach(({ from, to }, level) => {
        for (let slice = from; slice < to; slice++) visit(slice, track, level);
      });
    }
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
      lane && [this.laneKind(lane), data.tracks.name[lane.row]],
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
        title: `${formatCount(frames[slice])} short calls, merged`,
        facts: [
          ['Merged', `${formatCount(frames[slice])} calls; the longest is ${name}`],
          [
            'Duration',
            `${formatSpan(length[slice] - idle[slice])} in all, ` +
              `over ${formatTime(length[slice])}`,
          ],
          ...where,
        ],
      };
    return {
      heading: 'This call',
      title: name,
      kind: data.functions.kind[fn[slice]],
      facts: [
        ['Duration', formatSpan(length[slice])],
        ...this.valuesOf(track, slice),
        ...where,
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
    const { name, pid, first, last, running, frames, levels, creator, file, line } = data.tracks;
    const { row } = track;
    const size = ['Frames', `${formatCount(frames[row])}, on ${plural(levels[row], 'level')}`];

    if (!track.isLane)
      return {
        title: `Thread ${this.threadName(track)}`,
        facts: [
          ['Process', pid[row]],
          ['In calls', formatTime(running[row])],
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
      title: `Mark: ${data.marks.text[mark]}`,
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
