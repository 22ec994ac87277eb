// The table of functions. Only the rows in sight are elements.

const TABLE_ROW = 24;

const TABLE_KEYS = [
  keysWith({ ArrowUp: -1, ArrowDown: 1 }, 'previous, next row', (view, by) => view.move(by)),
  keysWith({ PageUp: -1, PageDown: 1 }, 'a page at a time', (view, by) =>
    view.move(by * (view.rowsInSight() - 2)),
  ),
  keysWith({ Home: -Infinity, End: Infinity }, 'first, last row', (view, by) => view.move(by)),
  keysWith({ ArrowLeft: -1, ArrowRight: 1 }, 'sort by the previous, next column', (view, by) =>
    view.sortByNeighbour(by),
  ),
  { keys: ['r'], help: 'reverse the order', run: view => view.sortBy(view.column) },
  {
    keys: ['l'],
    help: "hide or show libraries' functions",
    isWanted: () => hasBothSides(),
    run: view => view.toggleOwn(),
  },
  { keys: ['Enter'], help: 'show its longest call', run: () => showTab('timeline') },
];

// A column is { title, width, value(fn), cell(fn), isText }.
function tableColumns() {
  const f = data.functions;
  const markOf = (fn, rough) => roughMark(f, fn, rough);
  const figure = (title, values, format, rough) => ({
    title,
    width: title.length > 9 ? '108px' : '92px',
    value: fn => values[fn],
    cell: fn => make('div', {}, markOf(fn, rough) + format(values[fn])),
  });
  const count = (title, values, ifSampled) => ({
    ...figure(title, values),
    cell: fn => make('div', {}, isSampled(fn) ? ifSampled : formatCount(values[fn])),
  });
  const hasSpread = fn => f.max[fn] || (data.notes.count && f.calls[fn] + f.resumes[fn]);
  const spread = (title, key, format = fn => formatSpread(fn, key)) => ({
    ...figure(title, f[key]),
    width: '82px',
    cell: fn => make('div', {}, hasSpread(fn) ? format(fn) : '–'),
  });
  const change = (title, after, before, format, rough) => ({
    title,
    width: '100px',
    value: fn => after[fn] - before[fn],
    cell: fn =>
      make(
        after[fn] > before[fn] ? 'div.worse' : after[fn] < before[fn] ? 'div.better' : 'div',
        {},
        markOf(fn, rough) + formatChange(after[fn] - before[fn], format),
      ),
  });
  const share = (title, key) => ({
    title,
    width: '140px',
    value: fn => f[key][fn],
    cell: fn => {
      const isMarked = key === 'total' && f.inherited[fn];
      const cell = make('div.share', {}, (isMarked ? '* ' : '') + formatPart(f, fn, key));

      if (isMarked) cell.title = `${formatTime(f.inherited[fn])} of it is ${INHERITED_NOTE}`;
      cell.style.setProperty('--share', formatShare(f[key][fn], data.traces.total[0]));
      cell.style.setProperty('--bar', kindColour(f.kind[fn], palette['frame-lightness']));
      return cell;
    },
  });
  const busy = f.self.map((time, fn) => time - f.idleSelf[fn]);
  const hasElapsed = !isComparison() && hasAnyAwaited();
  const place = fn => formatPlace(baseName(f.file[fn]), f.line[fn]);

  return [
    {
      title: 'Function',
      width: 'minmax(220px, 3fr)',
      isText: true,
      value: fn => f.name[fn],
      cell: fn => make('div', { title: f.signature[fn] || f.name[fn] }, makeName(fn)),
    },
    share('Total', 'total'),
    share('Self', 'self'),
    hasIdleTime() && figure('Busy self', busy, formatTime, 'self'),
    hasCpu() && figure('CPU', f.cpu, formatTime, 'cpu'),
    hasCpu() && figure('Self CPU', f.selfCpu, formatTime, 'selfCpu'),
    hasElapsed && figure('Elapsed', f.elapsed, formatTime),
    hasElapsed && figure('Max elapsed', f.maxElapsed, formatTime),
    ...(hasMemory() ? sizeColumns() : []),
    count('Calls', f.calls, 'sampled'),
    f.resumes.some(Boolean) && count('Resumes', f.resumes, '–'),
    isComparison() && change('Δ total', f.total, f.totalBefore, formatTime, 'totalChange'),
    isComparison() && change('Δ self', f.self, f.selfBefore, formatTime, 'selfChange'),
    isComparison() && change('Δ calls', f.calls, f.callsBefore, formatCount),
    spread('Average', 'average', fn => markOf(fn, 'total') + formatTime(f.average[fn])),
    !isComparison() && spread('Median', 'median'),
    !isComparison() && spread('99%', 'p99'),
    spread('Max', 'max'),
    {
      title: 'Defined in',
      width: 'minmax(120px, 1fr)',
      isText: true,
      value: place,
      cell: fn => make('div.soft', { title: f.file[fn] }, place(fn)),
    },
  ].filter(Boolean);
}

function asCell(cell, column, role) {
  cell.classList.add('cell', ...(column.isText ? ['text'] : []));
  cell.setAttribute('role', role);
  return cell;
}

class FunctionTable {
  constructor(panel) {
    this.columns = tableColumns();
    this.note = make('span.note');
    this.heading = make('div.row.heading', { role: 'row' });
    this.body = make('div.rows', { role: 'rowgroup' });
    this.element = make(
      'div.scroller',
      { tabindex: 0, role: 'grid', 'aria-label': 'Functions', scroll: () => this.draw() },
      this.heading,
      this.body,
    );
    this.element.style.setProperty('--columns', this.columns.map(column => column.width).join(' '));
    this.ownButton = make(
      'button',
      { click: () => this.toggleOwn(), title: 'Key l', 'aria-pressed': false },
      'Project only',
    );
    panel.append(makeToolbar([this.note, hasBothSides() && this.ownButton], []), this.element);
    new ResizeObserver(() => this.draw()).observe(this.element);
    this.sortBy(this.columns.findLast(column => ['Self', 'Busy self'].includes(column.title)));
  }

  sortBy(column) {
    const values = Array.from({ length: listedCount() }, (unused, fn) => column.value(fn));

    this.isAscending = column === this.column ? !this.isAscending : Boolean(column.isText);
    this.column = column;

    const sign = this.isAscending ? 1 : -1;

    this.sorted = [...values.keys()].sort(
      (a, b) => sign * ((values[a] > values[b]) - (values[a] < values[b])),
    );
    fill(
      this.heading,
      this.columns.map(each => {
        const order =
          each === column ? { 'aria-sort': this.isAscending ? 'ascending' : 'descending' } : {};
        const arrow = each !== column ? '' : this.isAscending ? ' ▴' : ' ▾';

        return asCell(
          make('div', { ...order, click: () => this.sortBy(each) }, each.title + arrow),
          each,
          'columnheader',
        );
      }),
    );
    this.element.scrollTop = 0;
    this.update('search');
  }

  toggleOwn() {
    this.isOwnOnly = !this.isOwnOnly;
    this.ownButton.setAttribute('aria-pressed', this.isOwnOnly);
    this.update('search');
  }

  sortByNeighbour(direction) {
    this.sortBy(
      this.columns.at((this.columns.indexOf(this.column) + direction) % this.columns.length),
    );
  }

  update(change) {
    const [all] = data.page.functions;

    if (change !== 'selection')
      this.rows = this.sorted.filter(fn => !isFaded(fn) && (!this.isOwnOnly || isOwn(fn)));
    fill(
      this.note,
      (state.matches || this.isOwnOnly) && `${formatCount(this.rows.length)} of `,
      `${plural(all, 'function')}. `,
      all >= data.functions.count &&
        `The page lists the ${formatCount(data.functions.count - 1)} ` + 'with the most time. ',
      'Recursion adds to a total once.',
      data.functions.inherited.some(Boolean) && ` * Some of the total is ${INHERITED_NOTE}.`,
      hasIdleTime() && ' Busy self leaves out waiting for work.',
    );
    this.element.setAttribute('aria-rowcount', this.rows.length + 1);
    this.draw();
  }

  rowsInSight() {
    return Math.ceil(this.element.clientHeight / TABLE_ROW);
  }

  draw() {
    this.body.style.paddingTop = '0';
    this.body.style.height = `${this.rows.length * TABLE_ROW}px`;

    const first = Math.min(Math.floor(this.element.scrollTop / TABLE_ROW), this.rows.length);

    this.body.style.paddingTop = `${first * TABLE_ROW}px`;
    fill(
      this.body,
      this.rows.slice(first, first + this.rowsInSight()).map((fn, i) =>
        make(
          'div.row',
          {
            role: 'row',
            'aria-rowindex': first + i + 2,
            'aria-selected': fn === state.selected,
            click: event => (event.detail > 1 ? showTab('timeline') : select(fn)),
          },
          this.columns.map(column => asCell(column.cell(fn), column, 'gridcell')),
        ),
      ),
    );
  }

  move(rows) {
    const at = this.rows.indexOf(state.selected);

    if (!this.rows.length) return;
    select(this.rows[clamp(at + rows, 0, this.rows.length - 1)]);
    this.reveal();
  }

  step(direction) {
    this.move(direction);
  }

  reveal() {
    const top = this.rows.indexOf(state.selected) * TABLE_ROW;
    const { scrollTop, clientHeight } = this.element;
    const nearest = clamp(scrollTop, top + 2 * TABLE_ROW - clientHeight, top);

    if (top < 0) return;
    this.element.scrollTop =
      Math.abs(nearest - scrollTop) > TABLE_ROW ? top - clientHeight / 2 : nearest;
    this.draw();
  }
}

tabs.push({
  id: 'functions',
  title: 'Functions',
  keys: TABLE_KEYS,
  isWide: true,
  create: panel => new FunctionTable(panel),
});
