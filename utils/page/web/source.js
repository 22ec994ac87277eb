// The selected function's source, with a little colour.

const syntax = (comment, string, keywords) =>
  new RegExp(
    `(?<comment>${comment.source})|` +
      `(?<string>${string.source})|\\b(?<keyword>${keywords.replaceAll(' ', '|')})\\b`,
    'g',
  );

const PYTHON_SYNTAX = syntax(
  /#.*/,
  /"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?/,
  'and as assert async await break cdef class continue cpdef def del elif else except False ' +
    'finally for from global if import in is lambda None nonlocal not or pass raise return True ' +
    'try while with yield',
);

const R_SYNTAX = syntax(
  /#.*/,
  /"(?:\\[^]|[^"\\])*"?|'(?:\\[^]|[^'\\])*'?/,
  'break else FALSE for function if in Inf NA NaN next NULL repeat return TRUE while',
);

const C_SYNTAX = syntax(
  /\/\/.*|\/\*[^]*?(?:\*\/|$)/,
  /"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])'/,
  'auto bool break case catch char class const continue default delete do double else enum float ' +
    'fn for goto if inline int let long match mut new pub return short sizeof static struct switch ' +
    'template throw try unsigned void while',
);

// An array of nodes for each line.
function colourLines(text, pattern) {
  const lines = [[]];
  let at = 0;

  const add = (piece, kind) =>
    piece.split('\n').forEach((part, i) => {
      if (i) lines.push([]);
      lines.at(-1).push(kind ? make(`span.${kind}`, {}, part) : part);
    });

  for (const match of text.matchAll(pattern)) {
    add(text.slice(at, match.index));
    add(
      match[0],
      Object.keys(match.groups).find(kind => match.groups[kind]),
    );
    at = match.index + match[0].length;
  }
  add(text.slice(at));
  return lines;
}

function whyNoSource(fn) {
  const { kind, line, name } = data.functions;

  if (data.page.noSource[0]) return 'This page was made with --no-source.';
  if (!line[fn] && kind[fn] === 'r')
    return 'R kept no source line for this function; see options(keep.source).';
  if (!line[fn])
    return `The trace has no source line for this ${kind[fn] === 'region' ? 'region' : 'function'}.`;
  if (name[fn].startsWith('<module')) return 'The body of a module is never included.';
  return fn < data.page.sourcesSought[0]
    ? 'No definition of a function by this name was found at that line when the page was made.'
    : 'It was left out to fit the page.';
}

// What a line's calls took, from record --call-sites. `row` is undefined if it made none.
function makeLineFigures(fn, row) {
  const { callLines, functions } = data;

  if (row === undefined) return make('span.calls');

  const share = Math.min(callLines.total[row] / (functions.total[fn] || 1), 1);
  const figures = make(
    'span.calls',
    { title: `Calls from this line: ${formatCalls(callLines.calls[row], callLines.resumes[row])}` },
    make('span', {}, formatFigure(callLines, row, 'total')),
    make('span.soft', {}, `${formatCount(callLines.calls[row])}×`),
  );

  figures.style.setProperty('--share', `${100 * share}%`);
  return figures;
}

function makeSource(fn) {
  const { file, line, kind } = data.functions;
  const row = data.sources.count ? data.sources.function.indexOf(fn) : NONE;
  const heading = make('h3', {}, 'Source');

  if (row === NONE) return [heading, make('p.soft', {}, whyNoSource(fn))];

  const text = data.sources.text[row];
  const indent = new RegExp(`^ {0,${text.search(/[^ ]|$/)}}`, 'gm');
  const isPython = kind[fn] === 'python' || /\.p(yx|xd|xi)$/.test(file[fn]);
  const language = isPython ? PYTHON_SYNTAX : kind[fn] === 'r' ? R_SYNTAX : C_SYNTAX;
  const lines = colourLines(text.replace(indent, ''), language);
  const isInside = number => number >= line[fn] && number < line[fn] + lines.length;
  const ownRows = rowsOf(data.callLines).filter(
    at => isInside(data.callLines.line[at]) && data.callLines.file[at] === file[fn],
  );
  const byLine = new Map(ownRows.map(at => [data.callLines.line[at], at]));

  return [
    heading,
    byLine.size && make('p.soft', {}, 'Beside each line are the time and number of its calls.'),
    data.sources.isNewer[row] && make('p.worse', {}, 'The file has changed since recording began.'),
    make(
      'pre',
      {},
      lines.map((nodes, i) =>
        make(
          'div',
          {},
          byLine.size && makeLineFigures(fn, byLine.get(line[fn] + i)),
          make('span.number', {}, String(line[fn] + i)),
          nodes,
        ),
      ),
    ),
    data.sources.isCut[row] && make('p.soft', {}, 'The rest of this long function is left out.'),
  ];
}
