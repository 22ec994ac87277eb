// The timeline's keys, and what the pointer does on it.

const ZOOM_STEP = 1.6;
const LEAST_DRAG = 4;

const TIMELINE_KEYS = [
  {
    keys: ['w', 's', '+', '-', '='],
    help: 'zoom in, out',
    run: (view, key) => view.zoom('s-'.includes(key) ? ZOOM_STEP : 1 / ZOOM_STEP, view.anchor()),
  },
  keysWith({ a: -0.2, d: 0.2 }, 'pan', (view, share) => view.pan((view.to - view.from) * share)),
  keysWith({ ArrowLeft: -1, ArrowRight: 1 }, 'previous, next call on this level', (view, by) =>
    view.moveAlong(by),
  ),
  keysWith({ ArrowUp: -1, ArrowDown: 1 }, 'caller, longest callee', (view, by) =>
    view.moveAcross(by),
  ),
  keysWith({ '[': -1, ']': 1 }, 'previous, next thread or task', (view, by) =>
    view.moveToTrack(by),
  ),
  keysWith({ m: 1, M: -1 }, 'next, previous mark', (view, by) => view.moveToMark(by)),
  {
    keys: ['b', 'B'],
    help: 'next, previous wait of the thread',
    isWanted: () => data.waits.count > 0,
    run: (view, key) => view.moveToWait(key === 'b' ? 1 : -1),
  },
  {
    keys: ['g'],
    help: 'go from a wait to the call that ended it',
    isWanted: () => data.waits.count > 0,
    run: view => view.moveToWaker(),
  },
  {
    keys: ['x'],
    help: 'hide or show the arrows',
    isWanted: () => data.waits.count > 0,
    run: view => view.toggleArrows(),
  },
  { keys: ['Enter', 'f'], help: 'zoom to the call', run: view => view.zoomToPlace() },
  FOLD_KEY,
  { keys: ['0'], help: 'the whole run', run: view => view.showAll() },
  {
    keys: ['e'],
    help: 'expand or fold the track',
    run: view => view.place && view.toggle(view.place.track),
  },
  {
    keys: ['p'],
    help: 'fold or unfold the process',
    run: view => view.place && view.toggle(view.place.track.groups[0]),
  },
];

// A drag pans. In the head, or with Shift, it measures a range and zooms to it.
function beginDrag(timeline, down) {
  const { surface, gutter } = timeline;
  const [startX, startY] = surface.pointOf(down);
  const { from, to } = timeline,
    top = surface.top;
  const timeAt = x => (startY < OVERVIEW ? timeline.overviewTime(x) : timeline.timeAt(x));
  const isRange = startY < TIMELINE_HEAD || down.shiftKey;
  const drag = new AbortController();
  let hasMoved = false;

  const move = event => {
    const [x, y] = surface.pointOf(event);

    hasMoved ||= Math.hypot(x - startX, y - startY) > LEAST_DRAG;
    if (hasMoved && isRange) {
      const [left, right] = [startX, x]
        .map(end => clamp(end, gutter, surface.width))
        .sort((a, b) => a - b);

      timeline.range = [left, right, timeAt(right) - timeAt(left)];
      surface.invalidate();
    } else if (hasMoved) {
      timeline.show(from, to, (startX - x) / timeline.scale);
      surface.element.scrollTop = top + startY - y;
    }
  };

  const end = event => {
    const { range } = timeline;

    drag.abort();
    timeline.range = null;
    surface.invalidate();
    if (event.type === 'pointercancel') return;
    if (range?.[2]) timeline.show(timeAt(range[0]), timeAt(range[1]));
    else if (!hasMoved && startY < OVERVIEW) timeline.pan(timeAt(startX) - (from + to) / 2);
    else if (!hasMoved && startY >= TIMELINE_HEAD) timeline.click(startX, startY);
  };

  addEventListener('pointermove', move, { signal: drag.signal });
  for (const type of ['pointerup', 'pointercancel'])
    addEventListener(type, end, { signal: drag.signal });
}

// The wheel scrolls as on any page. It zooms with Ctrl, in the head, and with nothing to scroll.
function turnWheel(timeline, event) {
  const { surface } = timeline;
  const [x, y] = surface.pointOf(event);
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : ROW;
  const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);

  if (isSideways || event.shiftKey)
    timeline.pan((unit * (isSideways ? event.deltaX : event.deltaY)) / timeline.scale);
  else if (
    event.ctrlKey ||
    event.metaKey ||
    y < TIMELINE_HEAD ||
    surface.pictureHeight <= surface.height
  )
    timeline.zoom(
      Math.exp(clamp(unit * event.deltaY, -50, 50) / 120),
      timeline.timeAt(Math.max(x, timeline.gutter)),
    );
  else return;
  event.preventDefault();
  showTooltip();
}

function listenToPointer(timeline) {
  const { canvas } = timeline.surface;

  canvas.addEventListener('pointerdown', event => event.button || beginDrag(timeline, event));
  canvas.addEventListener('wheel', event => turnWheel(timeline, event), { passive: false });
  canvas.addEventListener('dblclick', event => {
    const place = timeline.placeAt(...timeline.surface.pointOf(event)) ?? {};

    if ('slice' in place || 'wait' in place) timeline.zoomToPlace();
  });
}
