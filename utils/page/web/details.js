// The panel below the tabs: the selected function, or else the trace as a whole.

const MOST_NEIGHBOURS = 50;
const MOST_HOTTEST = 30;

// A recursive call adds no time to its function's. A caller may only have resumed the function.
const formatCallsAndTime = (time, calls, mark) => [
  calls ? `${formatCount(calls)}×` : '',
  time ? mark + formatTime(time) : '–',
];

const formatChanges = (time, calls, mark) => [
  calls ? `${formatChange(calls, formatCount)}×` : '',
  mark + formatChange(time, formatTime),
];

function choose(fn) {
  select(fn);
  currentView()?.reveal();
  currentView()?.element.focus();
}

// From rows of [function, time, calls, the time's mark].
function makeFunctionList(title, rows, isPartial, formatFigures = formatCallsAndTime) {
  return [
    make('h3', {}, title),
    ...rows.slice(0, MOST_NEIGHBOURS).map(([fn, ...figures]) =>
      make(
        'button.neighbour',
        { click: () => choose(fn), title: data.functions.name[fn] },
        makeName(fn),
        formatFigures(...figures).map(figure => make('span.figure', {}, figure)),
      ),
    ),
    rows.length > MOST_NEIGHBOURS &&
      make('p.soft', {}, `and ${formatCount(rows.length - MOST_NEIGHBOURS)} more`),
    isPartial
      ? make('p.soft', {}, 'Those with the least time may be left out.')
      : !rows.length && make('p.soft', {}, 'None'),
  ];
}

function makeNeighbours(fn) {
  const { count, caller, callee, total, calls } = data.edges;
  const isPartial = data.page.lacksEdges[0];
  const figuresOf = edge => [total[edge], calls[edge], roughMark(data.edges, edge, 'total')];
  const callers = [],
    callees = [];

  for (let edge = 0; edge < count; edge++) {
    if (callee[edge] === fn) callers.push([caller[edge], ...figuresOf(edge)]);
    if (caller[edge] === fn) callees.push([callee[edge], ...figuresOf(edge)]);
  }
  for (const rows of [callers, callees]) rows.sort((a, b) => b[1] - a[1]);
  return [
    ...makeFunctionList('Called by', callers, isPartial),
    ...makeFunctionList('Calls', callees, isPartial),
  ];
}

function makeFigures(fn) {
  const f = data.functions;
  const own = isComparison()
    ? comparisonFacts(f, fn)
    : [
        hasAwaited(fn) && [
          'Elapsed',
          `${formatTime(f.elapsed[fn])} with its awaits; at most ${formatTime(f.maxElapsed[fn])}`,
        ],
        ['Total', formatPart(f, fn, 'total')],
        inheritedFact(f, fn),
        ['Self', formatPart(f, fn, 'self')],
        f.idleSelf[fn] && ['Idle', `${formatTime(f.idleSelf[fn])} of its self time`],
        hasCpu() && [
          'CPU',
          `${formatFigure(f, fn, 'cpu')}; self ${formatFigure(f, fn, 'selfCpu')}`,
        ],
        ...sizeFacts(fn),
        ['Calls', formatCallsOf(fn, f, fn)],
      ];
  const each = [...new Set([formatSpread(fn, 'min'), formatSpread(fn, 'max')])];

  return [
    make('h2', {}, makeSwatch(fn), f.name[fn]),
    make(
      'p.soft',
      {},
      [
        kindLabel(f.kind[fn]),
        hasBothSides() && (isOwn(fn) ? 'project' : 'library'),
        f.signature[fn] !== f.name[fn] && f.signature[fn],
        formatPlace(inProject(f.file[fn]), f.line[fn]),
      ]
        .filter(Boolean)
        .join(' · '),
    ),
    ...(state.spot ? [make('h3', {}, state.spot.heading), makeFacts(state.spot.facts)] : []),
    make('h3', {}, `In the whole trace${hasIdleTime() ? ', with idle time' : ''}`),
    makeFacts([
      ...own,
      f.calls[fn] + f.resumes[fn] > 1 && [f.resumes[fn] ? 'Each step' : 'Each', each.join(' to ')],
    ]),
  ];
}

function makeTraceFacts(trace) {
  const { command, recordedAt, wall, total, calls, threshold, isNet } = data.traces;

  return [
    make('h3', {}, !isComparison() ? 'The trace' : trace ? 'Before' : 'After'),
    makeFacts([
      ['Command', make('code', {}, command[trace])],
      recordedAt[trace] && ['Recorded', new Date(recordedAt[trace]).toLocaleString()],
      ['Elapsed', formatTime(wall[trace]) + (isNet[trace] ? ', as recorded' : '')],
      ['In calls', `${formatTime(total[trace])}${isNet[trace] ? ' net' : ''}, summed over threads`],
      ['Calls', formatCount(calls[trace])],
      threshold[trace] && [
        'Left out',
        `calls under ${formatTime(threshold[trace])}, when recording`,
      ],
    ]),
  ];
}

function makeHottest() {
  const { self, idleSelf, calls, selfBefore, callsBefore } = data.functions;
  const markOf = fn => roughMark(data.functions, fn, isComparison() ? 'selfChange' : 'self');
  const rows = rowsOf({ count: listedCount() }).map(fn =>
    isComparison()
      ? [fn, self[fn] - selfBefore[fn], calls[fn] - callsBefore[fn], markOf(fn)]
      : [fn, self[fn] - idleSelf[fn], calls[fn], markOf(fn)],
  );
  const top = rows.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, MOST_HOTTEST);

  return isComparison()
    ? makeFunctionList('Greatest changes in self time', top, false, formatChanges)
    : makeFunctionList(`Most self time${hasIdleTime() ? ', without idle time' : ''}`, top);
}

function makeAboutPage() {
  const { version, options } = data.page;

  return [
    make('h3', {}, 'This page'),
    makeFacts([
      ['Made by', make('code', {}, `xtrace view ${options[0]}`)],
      ['Version', version[0]],
      [
        'Source',
        data.sources.count
          ? `It holds the source code of ${plural(data.sources.count, 'function')}. ` +
            'To share a page without any, make it with --no-source.'
          : 'It holds no source code.',
      ],
      data.values.count && [
        'Values',
        `It holds the arguments or results of ${plural(data.values.count, 'call')}, ` +
          'which --no-values leaves out.',
      ],
    ]),
    make('h3', {}, 'To begin'),
    make(
      'p',
      {},
      'Select a frame or a row for its callers, callees and source. ' +
        'The selection follows you from tab to tab. Press ? for the keys.',
    ),
  ];
}

function showDetails() {
  const fn = state.selected,
    { spot } = state;

  if (fn !== NONE) fill(byId('figures'), makeFigures(fn));
  else if (spot) fill(byId('figures'), make('h2', {}, spot.title), makeFacts(spot.facts));
  else fill(byId('figures'), rowsOf(data.traces).reverse().flatMap(makeTraceFacts));
  fill(byId('neighbours'), fn === NONE ? makeHottest() : makeNeighbours(fn));
  fill(byId('source'), fn === NONE ? makeAboutPage() : makeSource(fn));
  for (const section of byId('details').children) section.scrollTop = 0;
}

function toggleDetails() {
  byId('divider').hidden = byId('details').hidden = !byId('details').hidden;
}

function startDetails() {
  const divider = byId('divider');

  divider.addEventListener('pointerdown', event => {
    divider.setPointerCapture(event.pointerId);
    event.preventDefault();
  });
  divider.addEventListener('pointermove', event => {
    if (divider.hasPointerCapture(event.pointerId))
      byId('details').style.height = `${clamp(100 - (100 * event.clientY) / innerHeight, 5, 70)}vh`;
  });
  listeners.push(change => change === 'selection' && showDetails());
  showDetails();
}
