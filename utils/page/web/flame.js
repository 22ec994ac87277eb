// Flame graphs, and the two tabs that are no more than that. Node 0 of a tree is the whole.

const FLAME_KEYS = [
  {
    keys: ['ArrowLeft', 'ArrowRight'],
    help: 'larger, smaller neighbour',
    run: (view, key) => view.move(key === 'ArrowLeft' ? view.previous : view.next),
  },
  {
    keys: ['ArrowUp', 'ArrowDown'],
    help: 'the frame above, the largest below',
    run: (view, key) => view.move(key === 'ArrowUp' ? view.tree.parent : view.first),
  },
  {
    keys: ['Enter', 'f'],
    help: 'zoom to the frame',
    run: view => view.zoomTo(Math.max(view.picked, 0)),
  },
  {
    keys: ['Backspace'],
    help: 'zoom out a level',
    run: view => view.zoomTo(view.tree.parent[view.zoomed]),
  },
  { keys: ['0'], help: 'the whole graph', run: view => view.zoomTo(0) },
];

const IDLE_KEY = {
  keys: ['x'],
  help: 'leave out or include idle time',
  isWanted: () => hasIdleTime() && !state.weight,
  run: view => view.toggleIdle(),
};

// A trace that only waits has nothing else to show.
const hasIdleTime = () => data.topDown.idle[0] > 0 && data.topDown.idle[0] < data.traces.total[0];

const LEAST_FRAME = 0.7;

// Undoes unless_usual() in graphs.c.
function readWidths() {
  const trees = WEIGHTS.flatMap(({ key }) => [data[`topDown${key}`], data[`bottomUp${key}`]]);

  for (const tree of [...trees, data.difference].filter(Boolean))
    for (const side of ['', 'Before'])
      tree[`width${side}`] = tree[`width${side}`].map((width, node) =>
        width ? width - 1 : tree[`total${side}`][node],
      );
}

class Flame {
  constructor(panel, tree, about) {
    this.tree = tree;
    this.leavesOutIdle = tree.idle[0] > 0 && hasIdleTime();
    this.about = about;
    this.zoomed = 0;
    this.picked = NONE;
    this.drawn = []; // by level: { node, x, width }
    this.note = make('span.note');
    panel.append(makeToolbar(this.note, [['Whole graph', () => this.zoomTo(0)]]));
    this.surface = new Surface(panel, 'Flame graph', this);
    this.element = this.surface.element;
    this.surface.canvas.addEventListener('click', event =>
      this.pick(this.frameAt(...this.surface.pointOf(event))?.node ?? NONE),
    );
    this.surface.canvas.addEventListener('dblclick', () => this.zoomTo(Math.max(this.picked, 0)));
    this.idleButton = make(
      'button',
      { click: () => this.toggleIdle(), title: `Key x: ${IDLE_KEY.help}` },
      'Without idle time',
    );
    if (this.leavesOutIdle) this.note.after(this.idleButton);
    this.measure();
  }

  // Whether the graph leaves idle time out now. One in bytes has none.
  get lacksIdle() {
    return this.leavesOutIdle && !state.weight;
  }

  format(amount) {
    return state.weight ? formatBytes(amount) : formatTime(amount);
  }

  formatPart(node, figure) {
    const { tree } = this;

    if (!state.weight) return formatPart(tree, node, figure);
    return (
      roughMark(tree, node, figure) +
      `${formatBytes(tree[figure][node])} (${formatShare(tree[figure][node], tree.total[0])})`
    );
  }

  setTree(tree) {
    if (tree === this.tree) return;
    Object.assign(this, { tree, zoomed: 0, picked: NONE });
    this.measure();
  }

  toggleIdle() {
    this.leavesOutIdle = !this.leavesOutIdle;
    this.measure();
    this.update();
  }

  measure() {
    const { width, self, idle, idleSelf, hidden } = this.tree;
    const without = (times, part) =>
      this.leavesOutIdle ? times.map((time, node) => Math.max(time - part[node], 0)) : times;

    this.idleButton.setAttribute('aria-pressed', this.leavesOutIdle);
    this.idleButton.hidden = state.weight > 0;
    this.setWidths(
      without(width, idle),
      without(self, idleSelf).map((time, node) => time + (hidden?.[node] ?? 0)),
    );
    if (!this.total[this.picked]) this.picked = NONE;
  }

  // Links each node's children, widest first. Nodes of no width are left out.
  setWidths(total, self) {
    const { count, parent } = this.tree;
    const last = new Int32Array(count).fill(NONE);

    Object.assign(this, { total, self });
    [this.first, this.next, this.previous] = [last.slice(), last.slice(), last.slice()];
    this.level = new Int32Array(count);
    this.order = rowsOf(this.tree)
      .slice(1)
      .filter(node => total[node] > 0)
      .sort((a, b) => total[b] - total[a] || a - b);
    for (const node of this.order) {
      const before = (this.previous[node] = last[parent[node]]);

      if (before === NONE) this.first[parent[node]] = node;
      else this.next[before] = node;
      last[parent[node]] = node;
      this.level[node] = this.level[parent[node]] + 1;
    }
    while (this.zoomed && !total[this.zoomed]) this.zoomed = parent[this.zoomed];
    this.surface.invalidate();
  }

  functionOf(node) {
    return node > 0 ? this.tree.function[node] : NONE;
  }

  // The width of the frames that match, counting none that is inside another.
  matchedWidth() {
    const isInside = new Uint8Array(this.tree.count);
    let sum = 0;

    for (const node of this.order) {
      const inherited = isInside[this.tree.parent[node]];

      isInside[node] = inherited || state.matches[this.tree.function[node]];
      if (isInside[node] && !inherited) sum += this.total[node];
    }
    return sum;
  }

  update() {
    if (!isStillPicked(this.functionOf(this.picked))) this.picked = NONE;
    fill(
      this.note,
      this.about,
      state.matches &&
        make(
          'b',
          {},
          ` Matches cover ${formatShare(this.matchedWidth(), this.total[0])} of the width.`,
        ),
    );
    this.surface.invalidate();
  }

  // What is wide enough to see. The frames above the one zoomed to have the whole width.
  layOut() {
    const { total, self, zoomed } = this;
    const scale = this.surface.width / (total[zoomed] || 1);
    const drawn = (this.drawn = []);

    for (let node = zoomed, level = this.level[zoomed]; level >= 0; node = this.tree.parent[node])
      drawn[level--] = [{ node, x: 0, width: this.surface.width }];
    for (let above = drawn.at(-1); above.length; drawn.push(above)) {
      above = above
        .filter(frame => !frame.isRest)
        .flatMap(({ node, x }) => {
          const end = x + (total[node] - self[node]) * scale,
            frames = [];

          for (
            let child = this.first[node];
            total[child] * scale >= LEAST_FRAME;
            child = this.next[child]
          ) {
            frames.push({ node: child, x, width: total[child] * scale });
            x += total[child] * scale;
          }
          if (end - x >= LEAST_FRAME)
            frames.push({ node, x, width: end - x, isRest: true, time: (end - x) / scale });
          return frames;
        });
    }
    this.surface.setPictureHeight(drawn.length * ROW);
  }

  paint(surface) {
    this.layOut();

    const first = Math.floor(surface.top / ROW);

    this.drawn.slice(first, first + surface.height / ROW + 2).forEach((frames, i) => {
      for (const frame of frames) this.paintFrame(frame, (first + i) * ROW - surface.top);
    });
  }

  paintFrame({ node, x, width, isRest }, y) {
    const { surface } = this;
    const inner = width - (width > 3 ? 1 : 0);

    if (isRest) {
      surface.box(x, y, inner, ROW - 1, palette.line);
      surface.box(x, y, inner, ROW - 1, palette.stripes);
      return;
    }

    const colour = node && !this.isStretched(node) ? this.colourOf(node) : palette.faded;

    surface.box(x, y, inner, ROW - 1, colour);
    if (!node) surface.text(this.describeWhole(), 4, y + ROW / 2, width, palette.text);
    else if (width >= LEAST_LABEL)
      surface.label(this.tree.function[node], x, y, width, this.figureOf(node), this.inkOf(node));
    if (node === this.picked) surface.outline(x, y, width, ROW - 1);
  }

  // The frames above the one that is zoomed to are not to scale.
  isStretched(node) {
    return this.level[node] < this.level[this.zoomed];
  }

  inkOf(node) {
    return this.isStretched(node) ? palette.quiet : labelColour(this.tree.function[node]);
  }

  describeWhole() {
    const share = formatShare(this.total[this.zoomed], this.total[0]);
    const idleness = data.page.isLogical[0] ? 'idle threads and tasks' : 'idle time';

    return (
      `All  ${this.figureOf(0)}` +
      (this.lacksIdle ? `, without ${formatTime(this.tree.idle[0])} of ${idleness}` : '') +
      (this.zoomed ? `  (zoomed in on ${share} of it)` : '')
    );
  }

  colourOf(node) {
    return frameColour(this.tree.function[node]);
  }

  figureOf(node) {
    // Concurrent work makes a frame wider, but its call no longer.
    const time = node ? Math.min(this.total[node], this.tree.total[node]) : this.total[node];

    return roughMark(this.tree, node, 'total') + this.format(time);
  }

  factsOf(node) {
    return [
      ['Total', this.formatPart(node, 'total')],
      inheritedFact(this.tree, node),
      node && ['Self', this.formatPart(node, 'self')],
      node && ['Calls', formatCallsOf(this.tree.function[node], this.tree, node)],
    ];
  }

  describe(node) {
    const fn = this.functionOf(node),
      busy = this.total[node];

    return {
      heading: 'On this path',
      title: node ? data.functions.name[fn] : 'All',
      fn,
      facts: [
        this.lacksIdle && [
          'Busy',
          `${formatTime(busy)} (${formatShare(busy, this.total[0])} of busy time)`,
        ],
        this.tree.idle[node] && ['Idle', formatTime(this.tree.idle[node])],
        ...this.factsOf(node),
        this.tree.width[node] > this.tree.total[node] && [
          'With concurrent work',
          formatTime(this.tree.width[node]),
        ],
      ],
    };
  }

  frameAt(x, y) {
    return this.drawn[Math.floor((y + this.surface.top) / ROW)]?.find(
      frame => frame.x <= x && x < frame.x + frame.width,
    );
  }

  describeAt(x, y) {
    const frame = this.frameAt(x, y);

    if (!frame?.isRest) return frame && this.describe(frame.node);
    return {
      title: 'Frames too small to draw, or left out to fit the page',
      facts: [['Together', this.format(frame.time)]],
    };
  }

  pick(node) {
    this.picked = node;
    select(this.functionOf(node), node === NONE ? null : this.describe(node));
  }

  zoomTo(node) {
    this.zoomed = node;
    this.layOut();
    this.surface.scrollToShow(this.level[node] * ROW);
    this.surface.invalidate();
  }

  isWithin(node, top) {
    while (this.level[node] > this.level[top]) node = this.tree.parent[node];
    return node === top;
  }

  // Picks it, and zooms only as far as it takes to see it.
  goTo(node) {
    const { total } = this;
    const { parent } = this.tree;
    const isReadableIn = top => total[node] * this.surface.width >= LEAST_LABEL * total[top];

    if (!this.isWithin(node, this.zoomed) || !isReadableIn(this.zoomed)) {
      let top = node;

      while (top && isReadableIn(parent[top])) top = parent[top];
      this.zoomTo(top);
    }
    this.layOut();
    this.surface.scrollToShow(this.level[node] * ROW);
    this.pick(node);
  }

  move(links) {
    const node = this.picked === NONE ? this.first[this.zoomed] : links[this.picked];

    if (node !== NONE) this.goTo(node);
  }

  goToAny(node) {
    if (node === undefined) showToast('This graph has no such frame.');
    else this.goTo(node);
  }

  // From the widest to the narrowest.
  step(direction) {
    const sought = this.order.filter(node => isSought(this.tree.function[node]));
    const at = sought.indexOf(this.picked);

    this.goToAny(sought.at(at < 0 ? 0 : (at + direction) % sought.length));
  }

  reveal() {
    const hasWidth = node => this.tree.function[node] === state.selected;

    if (this.lacksIdle && data.functions.idleSelf[state.selected] && !this.order.some(hasWidth))
      this.toggleIdle();
    this.goToAny(
      this.functionOf(this.picked) === state.selected ? this.picked : this.order.find(hasWidth),
    );
  }
}

class TopDownFlame extends Flame {
  constructor(panel) {
    super(panel, data.topDown);
    if (hasBothSides()) this.note.after(makeFoldButton());
    if (hasMemory()) this.note.after(...makeWeightButtons());
  }

  update() {
    const whole = data[`topDown${WEIGHTS[state.weight].key}`];

    this.about = topDownNote();
    this.setTree(state.isFolded ? (whole.folded ??= foldTree(whole)) : whole);
    super.update();
  }

  reveal() {
    if (state.isFolded && !this.tree.function.includes(state.selected, 1)) toggleFolding();
    super.reveal();
  }
}

class BottomUpFlame extends Flame {
  constructor(panel) {
    super(panel, data.bottomUp);
    if (hasMemory()) this.note.after(...makeWeightButtons());
  }

  update() {
    const { key, about } = WEIGHTS[state.weight];

    this.about =
      `The first row is ${about ? `each function's own ${about}` : 'self time'}. Callers are ` +
      'below, for as long as they have a visible share of it. Double-click to zoom.';
    this.setTree(data[`bottomUp${key}`]);
    super.update();
  }

  factsOf(node) {
    const { parent } = this.tree;
    let top = node;

    while (parent[top]) top = parent[top];
    return [
      node !== top && ['Leads to', data.functions.name[this.tree.function[top]]],
      [
        node === top ? 'Self' : state.weight ? 'Its own bytes' : 'Its self time',
        this.formatPart(node, 'total'),
      ],
      node && [
        node === top ? 'Calls' : 'Its calls',
        formatCallsOf(this.tree.function[top], this.tree, node),
      ],
    ];
  }
}

function topDownNote() {
  const kept = data.topDown.count - 1,
    [paths] = data.traces.paths;
  const { about } = WEIGHTS[state.weight];

  if (about) return `Callees are below their caller, and width is ${about}. Double-click to zoom.`;
  return (
    'Callees are below their caller, and width is total time' +
    `${data.page.isLogical[0] ? ', in which concurrent work adds up' : ''}. Double-click to zoom.` +
    (hasAnyAwaited() ? ' xtrace view --awaits adds the time awaited.' : '') +
    (kept < paths
      ? ` The page has the ${formatCount(kept)} largest of ${formatCount(paths)} ` +
        'call paths, with exact figures; the rest are striped.'
      : '')
  );
}

tabs.push(
  {
    id: 'flame',
    title: 'Flame graph',
    keys: [...FLAME_KEYS, IDLE_KEY, FOLD_KEY, WEIGHT_KEY],
    create: panel => new TopDownFlame(panel),
  },
  {
    id: 'bottom-up',
    title: 'Bottom-up',
    keys: [...FLAME_KEYS, IDLE_KEY, WEIGHT_KEY],
    create: panel => new BottomUpFlame(panel),
  },
);
