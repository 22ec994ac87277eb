// The differential flame graph: the call paths of two traces, coloured by how their time changed.

class DifferenceFlame extends Flame {
  constructor(panel) {
    super(
      panel,
      data.difference,
      'Red paths take longer than before and blue ones less; ' +
        'the stronger the colour, the greater the change. Frames that are not Python are underlined.',
    );

    const { width, self, widthBefore, selfBefore } = this.tree;
    const add = (a, b) => a.map((value, node) => value + b[node]);

    // With both, a path that only one trace has is still in sight.
    this.choices = [
      ['Both', add(width, widthBefore), add(self, selfBefore)],
      ['Before', widthBefore, selfBefore],
      ['After', width, self],
    ];
    this.buttons = this.choices.map(([label], i) =>
      make('button', { click: () => this.choose(i) }, label),
    );
    this.note.after('Widths:', ...this.buttons);
    this.choose(0);
  }

  choose(choice) {
    this.choice = choice;
    this.buttons.forEach((button, i) => button.setAttribute('aria-pressed', i === choice));
    this.setWidths(...this.choices[choice].slice(1));
    if (!this.total[this.picked]) this.picked = NONE;
  }

  colourOf(node) {
    const after = this.tree.total[node],
      before = this.tree.totalBefore[node];

    return isFaded(this.tree.function[node])
      ? palette.faded
      : changeColour((after - before) / Math.max(after, before));
  }

  inkOf(node) {
    return isFaded(this.tree.function[node]) ? palette.soft : palette.text;
  }

  paintFrame(frame, y) {
    const fn = frame.isRest ? NONE : this.functionOf(frame.node);

    super.paintFrame(frame, y);

    // The fill is taken, so a line tells the kind. A blue one would read as a change.
    if (fn !== NONE && !isFaded(fn) && !isInterpreted(fn))
      this.surface.box(
        frame.x,
        y + ROW - 4,
        frame.width - 1,
        3,
        kindColour(data.functions.kind[fn], 50),
      );
  }

  figureOf(node) {
    const change = this.tree.total[node] - this.tree.totalBefore[node];

    return roughMark(this.tree, node, 'totalChange') + formatChange(change, formatTime);
  }

  factsOf(node) {
    return comparisonFacts(this.tree, node).slice(0, node ? undefined : 1);
  }
}

// Of a row of any table that has both traces' figures.
function comparisonFacts(table, row) {
  const compare = figure =>
    formatComparison(
      table[`${figure}Before`][row],
      table[figure][row],
      time => roughMark(table, row, `${figure}Change`) + formatTime(time),
    );

  return [
    ['Total', compare('total')],
    ['Self', compare('self')],
    ['Calls', formatComparison(table.callsBefore[row], table.calls[row], formatCount)],
  ];
}

const isComparison = () => data.traces.count > 1;

tabs.push({
  id: 'difference',
  title: 'Difference',
  isWanted: isComparison,
  keys: [
    ...FLAME_KEYS,
    {
      keys: ['b'],
      help: 'widths of both, before or after',
      run: view => view.choose((view.choice + 1) % view.choices.length),
    },
  ],
  create: panel => new DifferenceFlame(panel),
});
