// The summary beside the tabs. Choosing something in it shows that in the tab that is open.

const FINDING_QUOTE = '\x01'; // as in summary.h

// overview.c writes 1 + a row of data.functions, or 0.
const functionOfLink = link => link - 1;

function chooseFromSummary(fn, node) {
  choose(fn);
  currentView().zoomToLongest?.();
  node.scrollIntoView({ block: 'nearest' });
}

// Makes a node choose a function, unless that is NONE.
function asLink(node, fn) {
  if (fn === NONE) return node;
  node.dataset.function = fn;
  node.addEventListener('click', event => {
    event.stopPropagation();
    chooseFromSummary(fn, node);
  });
  return node;
}

function makeLink(name, fn, text = name) {
  if (fn === NONE) return make('span.library', { title: name }, text);

  const side = standsOut(fn) ? '.own' : standsBack(fn) ? '.library' : '';

  return asLink(make(`button.link${side}`, { title: name }, text), fn);
}

function makeFinding(row) {
  const { title, text, command, link, causeLink } = data.findings;
  const { name } = data.functions;
  const [fn, cause] = [link[row], causeLink[row]].map(functionOfLink);
  const named = part => [fn, cause].find(each => name[each] === part) ?? name.indexOf(part);
  const makePart = (part, i) => (i % 2 ? makeLink(part, named(part)) : labelFilesIn(part));

  return make(
    'div.finding',
    {},
    make(
      'p',
      {},
      asLink(make(fn === NONE ? 'b.tag' : 'button.tag', {}, title[row]), fn),
      text[row].split(FINDING_QUOTE).map(makePart),
    ),
    make('code.soft', { title: 'This command shows more' }, command[row]),
  );
}

// A row of any table that has `total`, `calls` and `link`. The bar is its share of `whole`.
function makeSummaryRow(table, row, whole, depth, ...label) {
  const fn = functionOfLink(table.link[row]);
  const share = make('span.portion', {}, `${Math.round((100 * table.total[row]) / (whole || 1))}%`);
  const count = table.calls[row] ? `${formatCount(table.calls[row])}×` : isSampled(fn) && 'sampled';
  const node = make(
    'div.entry',
    {},
    make('span.time', {}, formatFigure(table, row, 'total')),
    share,
    make('span.count', {}, count),
    make('span.label', {}, ...label),
  );

  share.style.setProperty('--share', formatShare(table.total[row], whole));
  node.style.setProperty('--depth', depth);
  return asLink(node, fn);
}

const makeSoft = text => make('span.soft', {}, text);

// A link whose name lacks its module, for where the library has been named.
function makeBareLink(name, fn) {
  const prefix = data.functions.module[fn] + (data.functions.kind[fn] === 'r' ? '::' : '.');
  const isBare = isInterpreted(fn) && name.startsWith(prefix);

  return makeLink(name, fn, isBare ? name.slice(prefix.length) : name);
}

// The function of a row of any of the tables, with its place if it is the project's.
function labelOf(table, row) {
  const { file, line } = data.functions;
  const fn = functionOfLink(table.link[row]);

  return [
    makeLink(table.name[row], fn),
    isOwn(fn) && line[fn] && make('span.soft.spare', {}, formatPlace(baseName(file[fn]), line[fn])),
  ];
}

function labelOfOutline(row) {
  const { kind, depth, name, link, calls, others, libraries, end, endLink, endCalls } =
    data.outline;

  if (kind[row] === 'rest') return [makeSoft(`and ${formatCount(others[row])} more`)];
  if (kind[row] === 'import')
    return [makeSoft(`imports${libraries[row] && `: ${libraries[row]}`}`)];
  if (!end[row])
    return [
      others[row] && makeSoft(`(${formatCount(others[row])} deeper) `),
      ...labelOf(data.outline, row),
    ];

  // How a thread begins says little.
  const first = depth[row] && makeBareLink(name[row], functionOfLink(link[row]));

  if (first) first.classList.add('first');
  return [
    makeSoft(`[${libraries[row]}] `),
    first,
    makeSoft('→ '),
    makeBareLink(end[row], functionOfLink(endLink[row])),
    endCalls[row] !== calls[row] && makeSoft(` ${formatCount(endCalls[row])}×`),
  ];
}

function labelOfPool(row) {
  const { host, hostLink, isSpinning } = data.pools;

  return [
    labelOf(data.pools, row),
    makeSoft(host[row] ? ' for ' : isSpinning[row] ? ' spinning' : ' unattributed'),
    host[row] && makeBareLink(host[row], functionOfLink(hostLink[row])),
  ];
}

function makeSummaryHead() {
  const { wall, busy, idle, processes, threads, adopted, suspended } = data.summary;
  const hasAwaits = data.summary.hasAwaits[0] && (data.page.isLogical[0] || hasAnyAwaited());
  const figure = (value, label) => make('div', {}, make('b', {}, value), makeSoft(label));

  return [
    make(
      'div.headline',
      {},
      figure(formatTime(wall[0]), 'elapsed'),
      figure(formatTime(busy[0]), hasAwaits ? 'busy or awaiting' : 'busy'),
      idle[0] && figure(formatTime(idle[0]), 'idle'),
      processes[0] > 1 && figure(formatCount(processes[0]), 'processes'),
      threads[0] > processes[0] && figure(formatCount(threads[0]), 'threads'),
    ),
    hasAwaits &&
      make(
        'p.soft',
        {},
        'Calls include their awaits, and concurrent ones can exceed their caller.',
        !data.page.isLogical[0] && ' For that in the tabs too, use xtrace view --awaits.',
      ),
    suspended[0] &&
      make(
        'p.soft',
        {},
        `Still suspended at the end: ${plural(suspended[0], 'task')}, which xtrace report lists.`,
      ),
    adopted[0] &&
      make('p.soft', {}, `None of the project's code ran, so ${adopted[0]} stands for it.`),
  ];
}

function makeSummary() {
  const { summary, findings, outline, leaders, idlers, pools } = data;
  const section = (title, rows, makeRow) =>
    rows.length ? [make('h3', {}, title), ...rows.map(makeRow)] : [];
  const rowsOver = (table, least) => rowsOf(table).filter(row => table.total[row] >= least);
  const [busy] = summary.busy;
  const poolCpu = rowsOf(pools).reduce((sum, row) => sum + pools.total[row], 0);

  return [
    ...makeSummaryHead(),
    ...section('Findings', rowsOf(findings), makeFinding),
    ...section(`Where the ${summary.idle[0] ? 'busy ' : ''}time went`, rowsOf(outline), row =>
      makeSummaryRow(outline, row, busy, outline.depth[row], ...labelOfOutline(row)),
    ),
    ...section('Most self time', rowsOver(leaders, busy / 200), row =>
      makeSummaryRow(leaders, row, busy, 0, ...labelOf(leaders, row)),
    ),
    ...section('CPU time of threads without traced calls', rowsOver(pools, poolCpu / 100), row =>
      makeSummaryRow(pools, row, poolCpu, 0, ...labelOfPool(row)),
    ),
    ...section('Idle: waiting for work', rowsOver(idlers, summary.idle[0] / 100), row =>
      makeSummaryRow(
        idlers,
        row,
        summary.idle[0],
        0,
        labelOf(idlers, row),
        idlers.waiter[row] && [
          makeSoft(' in '),
          makeBareLink(idlers.waiter[row], functionOfLink(idlers.waiterLink[row])),
        ],
      ),
    ),
  ];
}

const hasSummary = () => data.summary.count > 0 && data.tracks.count > 0;

// Each tab remembers whether it has the summary beside it.
function placeSummary() {
  const isShown = hasSummary() && !currentTab.isWide;

  byId('digest').hidden = !isShown;
  byId('show-digest').setAttribute('aria-pressed', isShown);
  document.body.classList.toggle('has-summary', isShown);
}

function toggleSummary() {
  currentTab.isWide = !currentTab.isWide;
  placeSummary();
}

function markSelectionInSummary() {
  document.body.classList.toggle('has-selection', state.selected !== NONE);
  for (const node of byId('digest').querySelectorAll('.entry'))
    node.classList.toggle('chosen', node.dataset.function === String(state.selected));
}

function startSummary() {
  if (!hasSummary()) return;
  fill(byId('digest'), makeSummary());
  byId('show-digest').hidden = false;
  byId('show-digest').addEventListener('click', toggleSummary);
  listeners.push(change => change === 'selection' && markSelectionInSummary());
}
