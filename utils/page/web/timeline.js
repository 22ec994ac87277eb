// The timeline tab: the time in view, and the place that is picked.

const LEAST_SPAN = 20;
const REACH = 3; // pixels by which the pointer may miss

function timelineNote() {
  const { mergedBelow, tracks, marks, values, mostLevels } = data.timeline;
  const deepest = data.tracks.levels.reduce((most, levels) => Math.max(most, levels));

  return [
    mergedBelow[0] &&
      `${data.waits.count ? 'Calls and waits' : 'Calls'} under ${formatTime(mergedBelow[0])} ` +
        'are merged into striped blocks; other tabs are exact. For detail, use -r.',
    tracks[0] > data.tracks.count &&
      `Only the busiest ${formatCount(data.tracks.count)} of ` +
        `${formatCount(tracks[0])} threads and tasks have a row.`,
    deepest > mostLevels[0] &&
      `Only the first ${formatCount(mostLevels[0])} of ${formatCount(deepest)} levels are drawn.`,
    values[0] > data.values.count &&
      `Only the ${formatCount(data.values.count)} longest of ` +
        `${formatCount(values[0])} calls keep their values.`,
    marks[0] > data.marks.count &&
      `Only ${formatCount(data.marks.count)} of ${formatCount(marks[0])} marks are shown.`,
  ]
    .filter(Boolean)
    .join(' ');
}

class Timeline {
  constructor(panel) {
    this.tracks = new Tracks();
    this.painter = new TimelinePainter(this);
    this.place = null; // see Tracks.describe()
    this.range = null; // being dragged
    this.showsArrows = true;
    this.advice = make('code.advice', {
      title: 'Give this to xtrace view for more detail of the time in view',
    });
    this.advice.hidden = !data.timeline.mergedBelow[0];

    const note = make(
      'span.note',
      {},
      timelineNote() ||
        'No calls are merged. Drag to pan; zoom with Ctrl and the wheel, or drag along the ruler.',
    );

    panel.append(
      makeToolbar(
        [note, this.advice, makeFoldButton()].filter(Boolean),
        [
          ['+', () => this.zoom(1 / ZOOM_STEP, this.anchor()), 'Zoom in'],
          ['−', () => this.zoom(ZOOM_STEP, this.anchor()), 'Zoom out'],
          ['Whole run', () => this.showAll()],
        ],
      ),
    );
    this.arrowsButton = make(
      'button',
      { 'aria-pressed': true, click: () => this.toggleArrows() },
      'Arrows from wakers',
    );
    if (data.waits.count) panel.append(makeToolbar([makeWaitLegend(), this.arrowsButton], []));
    this.surface = new Surface(panel, 'Timeline', this);
    this.element = this.surface.element;
    listenToPointer(this);
    this.layOut();
    this.showAll();
  }

  get gutter() {
    return Math.min(170, Math.round(this.surface.width / 4));
  }

  // Pixels for a nanosecond.
  get scale() {
    return (this.surface.width - this.gutter) / (this.to - this.from);
  }

  xOf(time) {
    return this.gutter + (time - this.from) * this.scale;
  }

  timeAt(x) {
    return this.from + (x - this.gutter) / this.scale;
  }

  overviewX(time) {
    const { first, last } = this.tracks;

    return this.gutter + ((time - first) / (last - first)) * (this.surface.width - this.gutter);
  }

  overviewTime(x) {
    const { first, last } = this.tracks;

    return first + ((x - this.gutter) / (this.surface.width - this.gutter)) * (last - first);
  }

  paint(surface) {
    this.painter.paint(surface);
  }

  update() {
    if (this.tracks.isFolded !== state.isFolded) {
      this.place = null;
      this.tracks.setFolded(state.isFolded);
      this.layOut();
    }
    if (!isStillPicked(this.pickedFunction())) this.place = null;
    this.surface.invalidate();
  }

  layOut() {
    this.tracks.layOut();
    this.surface.setPictureHeight(TIMELINE_HEAD + this.tracks.height);
    this.surface.invalidate();
  }

  toggle(item) {
    item.isOpen = !item.isOpen;
    this.layOut();
  }

  toggleArrows() {
    this.showsArrows = !this.showsArrows;
    this.arrowsButton.setAttribute('aria-pressed', this.showsArrows);
    this.surface.invalidate();
  }

  show(from, to, shift = 0) {
    const { first, last } = this.tracks;
    const span = Math.min(Math.max(to - from, LEAST_SPAN), last - first);

    this.from = clamp((from + to - span) / 2 + shift, first, last - span);
    this.to = this.from + span;
    this.surface.invalidate();
    fill(this.advice, formatRangeOption(this.from, this.to));
  }

  showAll() {
    this.show(this.tracks.first, this.tracks.last);
  }

  pan(time) {
    this.show(this.from, this.to, time);
  }

  zoom(factor, anchor) {
    factor = Math.max(factor, LEAST_SPAN / (this.to - this.from));
    this.show(anchor + (this.from - anchor) * factor, anchor + (this.to - anchor) * factor);
  }

  // When the picked place starts and ends, or null.
  timesOf(place) {
    if (!place) return null;
    if ('mark' in place) return [data.marks.time[place.mark], data.marks.time[place.mark]];
    if ('slice' in place) return [this.tracks.start[place.slice], this.tracks.end[place.slice]];
    if ('wait' in place)
      return [this.tracks.waits.start[place.wait], this.tracks.waits.end[place.wait]];
    return [data.tracks.first[place.track.row], data.tracks.last[place.track.row]];
  }

  // The middle of what is in view of the picked place, or else of the view.
  anchor() {
    const [start, end] = this.timesOf(this.place) ?? [this.from, this.to];
    const isInView = start <= this.to && end >= this.from;

    return isInView
      ? (Math.max(start, this.from) + Math.min(end, this.to)) / 2
      : (this.from + this.to) / 2;
  }

  zoomToPlace(margin = 0.05) {
    const [start, end] = this.timesOf(this.place) ?? [this.tracks.first, this.tracks.last];

    this.show(start - margin * (end - start), end + margin * (end - start));
  }

  // After reveal(): fills the view with the selected function's longest call, and what that calls.
  zoomToLongest() {
    const fn = state.selected,
      row = data.functions.resumes[fn] ? (data.longest.link?.indexOf(fn + 1) ?? NONE) : NONE;
    const whole = row !== NONE && [data.longest.start[row], data.longest.end[row]];
    const place = whole ? this.tracks.firstStepAt(fn, ...whole) : null;

    if (place) this.goTo(place);
    else if (this.pickedFunction() !== fn) return;

    const { track, level = 0 } = this.place;
    const [start, end] = whole || this.timesOf(this.place);

    this.show(start - 0.15 * (end - start), end + 0.15 * (end - start));
    this.element.scrollTop = track.top + Math.max(this.tracks.levelTop(track, level) - 4 * ROW, 0);
    if (state.selected !== fn) select(fn);
  }

  placeAt(x, y) {
    const { tracks } = this;
    const depth = y - TIMELINE_HEAD + this.surface.top,
      item = tracks.items[tracks.itemIndexAt(depth)];
    const time = this.timeAt(x),
      reach = REACH / this.scale;

    if (y < TIMELINE_HEAD || !item || item instanceof MemoryChart) return null;
    if (!item.levels) return { group: item };
    if (x < this.gutter) return { track: item };
    if (depth < item.top + STRIP) {
      const mark = item.marks.findLast(at => Math.abs(data.marks.time[at] - time) < 2 * reach);

      return mark !== undefined ? { track: item, mark } : item.isLane ? { track: item } : null;
    }
    if (depth < item.top + tracks.levelTop(item, 0)) {
      const place = { track: item, wait: nearestSpan(tracks.waits, item.waits, time) };
      const [start, end] = this.timesOf(place);

      return start - reach <= time && time <= end + reach ? place : null;
    }

    const level = item.levels.findIndex(
      (unused, at) => depth < item.top + tracks.levelTop(item, at + 1),
    );
    const slice = level < 0 ? NONE : tracks.nearest(item.levels[level], time);

    return tracks.start[slice] - reach <= time && time <= tracks.end[slice] + reach
      ? { track: item, level, slice }
      : null;
  }

  describeAt(x, y) {
    const place = this.placeAt(x, y);
    const item = this.tracks.items[this.tracks.itemIndexAt(y - TIMELINE_HEAD + this.surface.top)];

    if (item instanceof MemoryChart && x >= this.gutter && y >= TIMELINE_HEAD)
      return item.describe(this.timeAt(x), 1 / this.scale);
    return place && this.tracks.describe(place);
  }

  click(x, y) {
    const place = this.placeAt(x, y);

    if (place?.group) {
      this.toggle(place.group);
      return;
    }
    if (place && x < this.gutter) this.toggle(place.track);
    this.pick(place);
  }

  pickedFunction() {
    return this.place && 'slice' in this.place ? data.slices.function[this.place.slice] : NONE;
  }

  pick(place) {
    this.place = place;
    if (place?.level >= 0 && place.level >= this.tracks.fullLevels(place.track))
      this.toggle(place.track);
    select(this.pickedFunction(), place && this.tracks.describe(place));
  }

  // Picks it, and brings it into sight. With `enlarge`, a call is made wide enough to read too.
  goTo(place, enlarge) {
    const [start, end] = this.timesOf(place);

    for (const group of place.track.groups) if (!group.isOpen) this.toggle(group);
    this.pick(place);
    this.surface.scrollToShow(
      TIMELINE_HEAD + place.track.top + this.tracks.levelTop(place.track, place.level ?? 0),
      TIMELINE_HEAD + STRIP,
    );
    if (enlarge && 'slice' in place && (end - start) * this.scale < LEAST_LABEL)
      this.zoomToPlace(4);
    else if (end < this.from || start > this.to) this.pan(start - (this.from + this.to) / 2);
  }

  goToLevel(track, level) {
    this.goTo(
      track.levels.length
        ? { track, level, slice: this.tracks.nearest(track.levels[level], this.anchor()) }
        : { track },
    );
  }

  // Starts from the top of the picked track, or of the first, if no call is picked.
  hasPickedCall() {
    if (this.place && 'slice' in this.place) return true;
    this.goToLevel(this.place?.track ?? this.tracks.order[0], 0);
    return false;
  }

  get isAtWait() {
    return Boolean(this.place && 'wait' in this.place);
  }

  // From a call, it goes to the first or the last wait that is inside it, if one is.
  moveToWait(direction) {
    const own = this.place?.track.thread;
    const track = own ?? this.tracks.list.find(({ waits }) => waits);

    if (!track.waits) {
      showToast('This thread has no waits.');
      return;
    }

    const { start, end } = this.tracks.waits,
      { from, to } = track.waits;
    const [since, until] = this.timesOf(this.place) ?? [this.from, this.to];
    const wait = this.isAtWait
      ? this.place.wait + direction
      : direction > 0
        ? lowerBound(end, Math.max(since, this.from) + 1, from, to)
        : lowerBound(start, Math.min(until, this.to), from, to) - 1;

    this.goTo({ track, wait: clamp(wait, from, to - 1) });
  }

  moveToWaker() {
    const waking = this.isAtWait && this.tracks.waits.wakingOf(this.place.wait);

    if (waking) this.goTo(this.tracks.innermostAt(waking.track, waking.time));
    else showToast('Select a wait that has an arrow first.');
  }

  moveAlong(direction) {
    if (this.isAtWait) {
      this.moveToWait(direction);
      return;
    }
    if (!this.hasPickedCall()) return;

    const { from, to } = this.place.track.levels[this.place.level];

    this.goTo({ ...this.place, slice: clamp(this.place.slice + direction, from, to - 1) });
  }

  moveAcross(direction) {
    if (this.isAtWait) {
      const [start, end] = this.timesOf(this.place);

      this.goTo(this.tracks.innermostAt(this.place.track, (start + end) / 2));
      return;
    }
    if (!this.hasPickedCall() || this.place.level + direction < 0) return;

    const slice =
      direction < 0 ? this.tracks.parent(this.place) : this.tracks.longestChild(this.place);

    if (slice !== NONE) this.goTo({ ...this.place, level: this.place.level + direction, slice });
  }

  moveToTrack(direction) {
    const { order } = this.tracks;
    const at = this.place ? order.indexOf(this.place.track) + direction : 0;

    this.goTo({ track: order[clamp(at, 0, order.length - 1)] });
  }

  // Goes to the place after the picked one in order of time, or before it, and round at the ends.
  // `forEach` gives its callback each candidate's time, a number that is its own, and a way to make it.
  stepThrough(direction, forEach) {
    const { place } = this;
    const isAtMoment = place && ('slice' in place || 'mark' in place);
    const now = isAtMoment ? this.timesOf(place)[0] : direction > 0 ? this.from : this.to;
    const own = isAtMoment ? (place.slice ?? -1 - place.mark) : -direction * Infinity;
    let best = null;

    forEach((time, number, makePlace) => {
      const wraps = (time - now || number - own) * direction <= 0;

      if (
        !best ||
        (wraps - best.wraps || (time - best.time || number - best.number) * direction) < 0
      )
        best = { wraps, time, number, makePlace };
    });
    if (best) this.goTo(best.makePlace(), true);
    return best !== null;
  }

  forEachMark(isWanted, visit) {
    const { time, text, track } = data.marks;

    for (const mark of rowsOf(data.marks))
      if (isWanted(text[mark]))
        visit(time[mark], -1 - mark, () => ({ track: this.tracks.list[track[mark]], mark }));
  }

  moveToMark(direction) {
    if (!this.stepThrough(direction, visit => this.forEachMark(() => true, visit)))
      showToast('The trace has no marks.');
  }

  step(direction) {
    const found = this.stepThrough(direction, visit => {
      this.tracks.forEachSlice((slice, track, level) => {
        if (isSought(data.slices.function[slice]))
          visit(this.tracks.start[slice], slice, () => ({ track, level, slice }));
      });
      if (state.query) this.forEachMark(matchesQuery, visit);
    });

    if (!found && !this.stepToNamedTrack(direction)) this.tellOfAbsence();
  }

  stepToNamedTrack(direction) {
    const named = this.tracks.list.filter(
      ({ row }) => state.query && matchesQuery(data.tracks.name[row]),
    );
    const at = named.indexOf(this.place?.track);

    if (named.length) this.goTo({ track: named.at(at < 0 ? 0 : (at + direction) % named.length) });
    return named.length > 0;
  }

  tellOfAbsence() {
    showToast(
      timelineNote() || state.isFolded
        ? 'No such call is drawn. It may be merged with others, hidden or left out.'
        : 'The timeline has no such call.',
    );
  }

  // Goes to the longest call of the selected function.
  reveal() {
    const { function: fns, length, frames } = data.slices;
    const weight = slice => (frames[slice] > 1 ? -1 : length[slice]);
    let best = null;

    if (this.pickedFunction() === state.selected) {
      this.pick(this.place);
      return;
    }
    this.tracks.forEachSlice((slice, track, level) => {
      if (fns[slice] === state.selected && (!best || weight(slice) > weight(best.slice)))
        best = { track, level, slice };
    });
    if (best) {
      this.goTo(best, true);
    } else if (state.isFolded && !isOwn(state.selected)) {
      toggleFolding();
      this.reveal();
    } else {
      this.tellOfAbsence();
    }
  }
}

tabs.push({
  id: 'timeline',
  title: 'Timeline',
  keys: TIMELINE_KEYS,
  create: panel => new Timeline(panel),
});
