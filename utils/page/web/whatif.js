// The "What if" tab: functions ranked by how much the run would gain if they were faster.

const WHATIF_KEYS = [
  keysWith({ ArrowUp: -1, ArrowDown: 1 }, 'previous, next function', (view, by) => view.step(by)),
  keysWith({ Home: -Infinity, End: Infinity }, 'first, last function', (view, by) => view.step(by)),
  { keys: ['Enter'], help: 'show its longest call', run: view => view.showCall() },
];

// Its row in data.functions, or NONE if the page's filters have left it out.
const functionOfRanked = row => data.ranking.place[row] - 1;

function whatIfNote() {
  const { measured, baseline, cores, error } = data.whatif;

  return (
    error[0] ||
    'How much shorter the whole run would be if a function, with what it calls, lost a share ' +
      `of its time. It took ${formatTime(measured[0])} on ${plural(cores[0] / 1000, 'core')}, ` +
      `or ${formatTime(baseline[0])} less the tracer's cost.`
  );
}

function makeDoubts() {
  return make(
    'div.doubts',
    {},
    rowsOf(data.doubts).map(row => make('p', {}, make('b', {}, 'Doubt: '), data.doubts.text[row])),
  );
}

class WhatIf {
  constructor(panel) {
    const points = rowsOf(data.speedups);
    const halves = make('div.halves');
    const heading = (title, attributes = {}) =>
      make('div.cell', { role: 'columnheader', ...attributes }, title);

    this.picked = NONE; // a row of data.ranking
    this.rows = [];
    this.body = make('div.rows', { role: 'rowgroup' });
    this.element = make(
      'div.scroller',
      { tabindex: 0, role: 'grid', 'aria-label': 'Functions by gain' },
      make(
        'div.row.heading',
        { role: 'row' },
        make('div.cell.text', { role: 'columnheader' }, 'Function'),
        heading('CPU time', { title: 'With what it calls' }),
        points.map(point =>
          heading(`At ${data.speedups.percent[point]}%`, {
            title: `The gain if ${data.speedups.percent[point]}% of its time goes`,
            ...(point === data.whatif.rankedBy[0] ? { 'aria-sort': 'descending' } : {}),
          }),
        ),
      ),
      this.body,
    );
    this.element.style.setProperty(
      '--columns',
      `minmax(160px, 1fr) 84px repeat(${points.length}, 76px)`,
    );
    halves.append(this.element);
    panel.append(makeToolbar(make('span.note', {}, whatIfNote()), []), makeDoubts(), halves);
    this.chart = new GainChart(halves, this);
  }

  update() {
    const all = rowsOf(data.ranking);

    if (this.picked === NONE || !isStillPicked(functionOfRanked(this.picked)))
      this.picked = all.findIndex(
        row => state.selected !== NONE && functionOfRanked(row) === state.selected,
      );
    this.rows = all.filter(row => matchesQuery(data.ranking.name[row]));
    fill(
      this.body,
      this.rows.map(row => this.makeRow(row)),
      !this.rows.length &&
        make('p.message', {}, all.length ? 'No ranked function matches.' : 'No function is ranked.'),
    );
    this.chart.surface.invalidate();
  }

  makeRow(row) {
    const { name, kind, cpu } = data.ranking;
    const [rankedBy] = data.whatif.rankedBy;
    const cell = (spec, ...children) => make(spec, { role: 'gridcell' }, ...children);
    const gains = rowsOf(data.speedups).map(point => {
      const gain = gainOf(row, point);

      return cell(Math.abs(gain) < 0.05 ? 'div.cell.soft' : 'div.cell', formatGain(gain));
    });

    gains[rankedBy].classList.add('share');
    gains[rankedBy].style.setProperty(
      '--share',
      formatShare(Math.max(gainOf(row, rankedBy), 0), data.speedups.percent[rankedBy]),
    );
    gains[rankedBy].style.setProperty('--bar', kindColour(kind[row], palette['frame-lightness']));
    return make(
      'div.row',
      {
        role: 'row',
        'aria-selected': row === this.picked,
        title: name[row],
        click: event => (event.detail > 1 ? this.showCall() : this.pick(row)),
      },
      cell(
        'div.cell.text',
        functionOfRanked(row) === NONE
          ? [makeKind(kind[row]), name[row]]
          : makeName(functionOfRanked(row)),
      ),
      cell('div.cell', formatTime(cpu[row])),
      gains,
    );
  }

  describe(row) {
    return {
      heading: 'The run, if this took',
      title: data.ranking.name[row],
      facts: rowsOf(data.speedups).map(point => [
        `${data.speedups.percent[point]}% less`,
        `${formatTime(predictedTime(row, point))}, a gain of ${formatGain(gainOf(row, point))}`,
      ]),
    };
  }

  pick(row) {
    this.picked = row;
    select(functionOfRanked(row), this.describe(row));
    this.body.children[this.rows.indexOf(row)]?.scrollIntoView({ block: 'nearest' });
  }

  step(direction) {
    const at = this.rows.indexOf(this.picked) + direction;

    if (this.rows.length) this.pick(this.rows[clamp(at, 0, this.rows.length - 1)]);
  }

  reveal() {
    if (this.picked !== NONE) this.pick(this.picked);
    else showToast('The selected function is not among those ranked.');
  }

  showCall() {
    if (state.selected !== NONE) showTab('timeline');
    else if (this.picked !== NONE) showToast("This page's filters leave that function out.");
  }
}

tabs.push({
  id: 'whatif',
  title: 'What if',
  isWide: true,
  isWanted: hasWaits,
  keys: WHATIF_KEYS,
  create: panel => new WhatIf(panel),
});
