// Drawing the timeline.

const OVERVIEW = 26;
const TIMELINE_HEAD = OVERVIEW + 20;
const OVERVIEW_BINS = 1000;

// The first of these that a slice has follows its duration.
const SLICE_REMARKS = [
  [IDLE_FLAG, ', idle'],
  [FLAGS.raised, ', raised'],
  [FLAGS.unfinished, ', unfinished'],
  [FLAGS.resume, ', resumed'],
];

class TimelinePainter {
  constructor(timeline) {
    this.timeline = timeline;
    this.tracks = timeline.tracks;
    this.waits = new WaitsPainter(timeline);
    this.depths = this.measureDepths();
  }

  // How many frames are open in each stretch of the run, from 0 to 1. An idle thread has none.
  measureDepths() {
    const { start, end, first, last } = this.tracks;
    const { length, idle, flags } = data.slices;
    const scale = OVERVIEW_BINS / (last - first);
    const steps = new Float64Array(OVERVIEW_BINS + 2);

    const addStep = (time, height) => {
      const at = (time - first) * scale,
        bin = Math.floor(at);

      steps[bin] += height * (bin + 1 - at);
      steps[bin + 1] += height * (at - bin);
    };

    this.tracks.forEachSlice((slice, track, level) => {
      const frames = flags[slice] & FIRST_IDLE_FLAG ? -level : flags[slice] & IDLE_FLAG ? 0 : 1;
      const density = length[slice] ? frames * (1 - idle[slice] / length[slice]) : 0;

      addStep(start[slice], density);
      addStep(end[slice], -density);
    });
    for (let bin = 1; bin < steps.length; bin++) steps[bin] += steps[bin - 1];

    const most = Math.max(...steps) || 1;

    return steps.map(depth => Math.sqrt(Math.max(depth, 0) / most));
  }

  paint(surface) {
    const { timeline, tracks } = this;
    const shift = TIMELINE_HEAD - surface.top;
    const ticks = this.chooseTicks();

    this.surface = surface;
    for (const { x } of ticks) surface.box(x, 0, 1, surface.height, palette.grid);
    for (
      let i = tracks.itemIndexAt(surface.top);
      tracks.items[i]?.top + shift < surface.height;
      i++
    ) {
      const item = tracks.items[i];

      if (item.levels) this.paintTrack(item, item.top + shift);
      else if (item instanceof MemoryChart) item.paint(timeline, item.top + shift);
      else this.paintGroup(item, item.top + shift);
    }
    this.waits.paintArrows(shift);
    this.paintHead(ticks);
    if (timeline.range) this.paintRange(...timeline.range);
  }

  chooseTicks() {
    const { timeline } = this;
    const least = Math.max(110 / timeline.scale, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find(factor => power * factor >= least);
    const ticks = [];

    for (let i = Math.ceil(timeline.from / step); i * step < timeline.to && ticks.length < 99; i++)
      ticks.push({ x: Math.round(timeline.xOf(i * step)), text: formatMoment(i * step, step) });
    return ticks;
  }

  paintHead(ticks) {
    const { surface, timeline } = this;
    const { gutter } = timeline,
      width = surface.width - gutter;
    const left = timeline.overviewX(timeline.from),
      right = timeline.overviewX(timeline.to);

    surface.box(0, 0, surface.width, TIMELINE_HEAD, palette.panel);
    surface.box(left, 0, Math.max(right - left, 2), OVERVIEW, palette.chosen);
    for (let x = 0; x < width; x++) {
      const height = (OVERVIEW - 4) * this.depths[Math.floor((x / width) * OVERVIEW_BINS)];

      surface.box(gutter + x, OVERVIEW - height, 1, height, palette.soft + '70');
    }
    for (const x of [left, right - 2]) surface.box(x, 0, 2, OVERVIEW, palette.accent);
    for (const y of [OVERVIEW, TIMELINE_HEAD - 1])
      surface.box(0, y, surface.width, 1, palette.line);
    for (const { x, text } of ticks) {
      surface.box(x, OVERVIEW, 1, TIMELINE_HEAD - OVERVIEW, palette.line);
      surface.text(text, x + 4, OVERVIEW + 10, 200, palette.soft);
    }
    surface.text('Whole run', 12, OVERVIEW / 2, gutter - 16, palette.soft);
    surface.text(
      `${formatTime(timeline.to - timeline.from)} in view`,
      12,
      OVERVIEW + 10,
      gutter - 16,
      palette.soft,
    );
  }

  paintRange(left, right, duration) {
    this.surface.box(left, 0, right - left, this.surface.height, `${palette.accent}30`);
    this.surface.text(formatTime(duration), left + 4, OVERVIEW / 2, 200, palette.text);
  }

  paintGroup(group, y) {
    const { surface } = this;
    const title = `${group.isOpen ? '▾' : '▸'} ${group.title}${group.gaps.length ? ' (has gaps)' : ''}`;
    const x = group.isInner ? 20 : 8,
      after = x + surface.widthOf(title) + 12;
    const middle = y + GROUP_HEIGHT / 2;

    surface.box(
      0,
      y,
      surface.width,
      GROUP_HEIGHT,
      group.gaps.length ? palette.warning : palette.panel,
    );
    surface.box(0, y + GROUP_HEIGHT - 1, surface.width, 1, palette.line);
    surface.text(title, x, middle, surface.width, palette.text);
    surface.text(group.note, after, middle, surface.width - after - 8, palette.soft);
  }

  paintTrack(track, y) {
    const { surface, tracks } = this;
    const { place } = this.timeline;
    const full = tracks.fullLevels(track);

    for (let level = 0; level < Math.min(track.levels.length, full + MOST_THIN_ROWS); level++) {
      const top = y + tracks.levelTop(track, level);

      if (top + ROW > TIMELINE_HEAD && top < surface.height)
        this.paintLevel(track.levels[level], top, level < full ? ROW - 1 : THIN_ROW);
    }
    if (track.isLane && !track.isSpare) this.paintLife(track, y + 3);
    if (track.waits) this.waits.paintRow(track, y);
    if (place?.track === track && 'slice' in place && place.level < full)
      this.outlinePlace(y + tracks.levelTop(track, place.level), ROW - 1);
    this.paintMarks(track, y);
    this.paintGutter(track, y);
    surface.box(0, y + track.height - 1, surface.width, 1, palette.line);
  }

  // Outlines what is in view of the picked call or wait.
  outlinePlace(y, height) {
    const [left, right] = this.spanOf(...this.timeline.timesOf(this.timeline.place));

    if (left <= right) this.surface.outline(left, y, right - left, height);
  }

  // Clipped to the view; the left is past the right if none of it is there.
  spanOf(start, end) {
    const { timeline } = this;

    return [
      Math.max(timeline.xOf(start), timeline.gutter),
      Math.min(timeline.xOf(end), this.surface.width),
    ];
  }

  // A pixel shows the first slice in it, or the first that is sought. `colour` overrides theirs.
  paintLevel({ from, to }, y, height, colour) {
    const { surface } = this;
    const { start, end } = this.tracks;
    const { gutter, scale, from: origin, to: limit } = this.timeline;
    const fns = data.slices.function;
    let painted = -1,
      paintedSought = -1;

    for (let at = lowerBound(end, origin, from, to); at < to && start[at] <= limit; at++) {
      const left = gutter + Math.max(start[at] - origin, 0) * scale;
      const right = gutter + (Math.min(end[at], limit) - origin) * scale;
      const pixel = Math.floor(left);

      if (right - left >= 2) {
        this.paintSlice(at, left, y, right - left, height, colour);
      } else if (pixel > painted || (pixel > paintedSought && isSought(fns[at]))) {
        surface.box(pixel, y, Math.max(right - pixel, 1), height, colour ?? this.colourOf(at));
        painted = pixel;
        if (isSought(fns[at])) paintedSought = pixel;
      }
    }
  }

  colourOf(slice) {
    const fn = data.slices.function[slice];

    return data.slices.flags[slice] & IDLE_FLAG && !isSought(fn) ? palette.panel : frameColour(fn);
  }

  paintSlice(slice, x, y, width, height, colour) {
    const { surface } = this;
    const { function: fns, frames, length, flags } = data.slices;
    const isMerged = frames[slice] > 1,
      inner = width - (width > 4 ? 1 : 0);

    surface.box(x, y, inner, height, colour ?? this.colourOf(slice));
    if (isMerged) surface.box(x, y, inner, height, palette.stripes);
    if (height < ROW - 1 || width < LEAST_LABEL) return;
    if (isMerged || fns[slice] === NONE) {
      surface.text(
        isMerged ? formatMerged(slice) : TRACER_WORK,
        x + 4,
        y + ROW / 2,
        width - 7,
        fns[slice] === NONE ? palette.text : labelColour(fns[slice]),
      );
      return;
    }
    surface.label(
      fns[slice],
      x,
      y,
      width,
      formatSpan(length[slice]) + (SLICE_REMARKS.find(([flag]) => flags[slice] & flag)?.[1] ?? ''),
    );
  }

  // A solid bar while the lane runs, and a dashed line while it is suspended.
  paintLife(track, y) {
    const [left, right] = this.spanOf(data.tracks.first[track.row], data.tracks.last[track.row]);

    for (let x = left; x < right; x += 6)
      this.surface.box(x, y + 2, Math.min(3, right - x), 1, palette.soft);
    if (track.levels.length) this.paintLevel(track.levels[0], y, 5, palette.accent);
  }

  paintMarks(track, y) {
    const { surface, timeline } = this;
    const { time, text } = data.marks;
    let painted = -1;

    track.marks.forEach((mark, i) => {
      const x = Math.round(timeline.xOf(time[mark]));
      const isPicked = timeline.place?.mark === mark;

      if (x < timeline.gutter || x > surface.width || (x < painted + 3 && !isPicked)) return;

      const room =
        Math.min(timeline.xOf(time[track.marks[i + 1]] ?? Infinity), surface.width) - x - 10;
      const colour = isPicked
        ? palette.text
        : state.query && !matchesQuery(text[mark])
          ? palette.line
          : palette.mark;

      painted = x;
      surface.box(x, y, 1, room > 0 || isPicked ? track.height : STRIP, `${colour}80`);
      surface.box(x, y + 1, 5, 6, colour);
      if (!track.isLane || track.isSpare) surface.text(text[mark], x + 8, y + 5, room, colour);
    });
  }

  paintGutter(track, y) {
    const { surface, tracks } = this;
    const { gutter, place } = this.timeline;
    const { name, tid, creator, file, line } = data.tracks;
    const { row } = track;
    const hidden = track.levels.length - tracks.fullLevels(track);
    const x = track.isLane ? 20 : 8,
      room = gutter - x - 6;
    const origin = file[row] ? formatPlace(baseName(file[row]), line[row]) : creator[row];
    const lines = [
      track.isLane ? origin && `from ${origin}` : `thread ${tid[row]}`,
      hidden && plural(hidden, 'more level'),
    ];

    // The name stays in sight while a tall track scrolls by.
    const top = clamp(TIMELINE_HEAD, y, y + Math.max(track.height - 50, 0));
    const isFound = state.query && matchesQuery(name[row]);

    surface.box(0, y, gutter, track.height, place?.track === track ? palette.chosen : palette.page);
    surface.box(gutter - 1, y, 1, track.height, palette.line);
    surface.text(hidden ? '▸' : track.isOpen ? '▾' : '', x, top + 12, 12, palette.soft);
    surface.text(name[row], x + 12, top + 12, room - 12, isFound ? palette.accent : palette.text);
    lines.filter(Boolean).forEach((text, i) => {
      if (top + 32 + 14 * i < y + track.height)
        surface.text(text, x + 12, top + 26 + 14 * i, room - 12, palette.soft);
    });
  }
}
