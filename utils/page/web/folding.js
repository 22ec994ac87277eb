// Folding: hiding the library frames that only lead to the project's code, as a server's do. What
// they call takes their place, so the project's frames come to the top.

// Pages with stacks no deeper than this start unfolded.
const MOST_PLAIN_LEVELS = 20;

const FOLD_KEY = {
  keys: ['l'],
  help: "hide or show the library frames that lead to the project's code",
  isWanted: () => hasBothSides(),
  run: () => toggleFolding(),
};

// A library that the project calls is kept, and so is one that calls it back only briefly.
// `ownTime` is the part of the frame's `time` in which the project's code is on the stack below it.
function isFoldedAway(fn, caller, isUnderOwn, ownTime, time) {
  return caller !== NONE && !isOwn(fn) && !isOwn(caller) && ownTime > (isUnderOwn ? time / 10 : 0);
}

function toggleFolding() {
  state.isFolded = !state.isFolded;
  announce('folding');
}

function makeFoldButton() {
  const button = make(
    'button',
    { click: toggleFolding, title: `Key l: ${FOLD_KEY.help}`, 'aria-pressed': state.isFolded },
    'Project first',
  );

  listeners.push(() => button.setAttribute('aria-pressed', state.isFolded));
  return hasBothSides() && button;
}

// A tree with the same columns, and `hidden`: the self time of the frames that a node has lost.
function foldTree(tree) {
  const { count, parent, function: fns, width, self, idle, idleSelf } = tree;
  const sums = ['width', 'total', 'self', 'calls', 'resumes', 'inherited', 'idle', 'idleSelf'];
  const folded = { count: 0, parent: [], function: [], rough: [], hidden: [] };
  const ownTime = new Float64Array(count),
    isUnderOwn = new Uint8Array(count),
    places = new Int32Array(count),
    byPath = new Map();

  for (const column of sums) folded[column] = [];
  for (let node = count - 1; node > 0; node--)
    ownTime[parent[node]] += isOwn(fns[node]) ? width[node] - idle[node] : ownTime[node];
  for (let node = 0; node < count; node++) {
    const caller = parent[node] ? fns[parent[node]] : NONE,
      above = places[parent[node]],
      busy = width[node] - idle[node];
    const key = node ? above * data.functions.count + fns[node] : NONE;

    isUnderOwn[node] = isUnderOwn[parent[node]] || isOwn(caller);
    if (isFoldedAway(fns[node], caller, isUnderOwn[node], ownTime[node], busy)) {
      places[node] = above;
      folded.hidden[above] += self[node] - idleSelf[node];
      continue;
    }
    if (!byPath.has(key)) {
      byPath.set(key, folded.count++);
      folded.parent.push(above);
      folded.function.push(fns[node]);
      for (const column of [...sums, 'rough', 'hidden']) folded[column].push(0);
    }
    places[node] = byPath.get(key);
    folded.rough[places[node]] |= tree.rough[node];
    for (const column of sums) folded[column][places[node]] += tree[column][node];
  }
  return folded;
}

// Gives a track's slices that are kept, as an array of indexes for each new level.
function foldLevels(levels, { function: fns, length, start, end }) {
  const first = levels[0]?.from,
    ownTime = new Float64Array(levels.length && levels.at(-1).to - first);
  const kept = [];
  let next;

  // With --awaits, a task that is cancelled may outlast the await that it is in.
  const isInside = (slice, limit) => start[slice] < limit || end[slice] <= limit;
  const forEachInside = (level, limit, visit) => {
    while (next[level] < levels[level]?.to && isInside(next[level], limit)) visit(next[level]++);
  };
  const measure = (level, limit) => {
    let sum = 0;

    forEachInside(level, limit, slice => {
      ownTime[slice - first] = measure(level + 1, end[slice]);
      sum += isOwn(fns[slice]) ? length[slice] : ownTime[slice - first];
    });
    return sum;
  };
  const place = (level, limit, shown, caller, isUnderOwn) =>
    forEachInside(level, limit, slice => {
      const fn = fns[slice];
      const isKept = !isFoldedAway(fn, caller, isUnderOwn, ownTime[slice - first], length[slice]);

      if (isKept) (kept[shown] ??= []).push(slice);
      place(level + 1, end[slice], shown + isKept, fn, isUnderOwn || isOwn(fn));
    });

  next = levels.map(level => level.from);
  measure(0, Infinity);
  next = levels.map(level => level.from);
  place(0, Infinity, 0, NONE, false);
  return kept;
}

// From { slices, levels }, where `levels` has an array for each track, gives the same.
function foldSlices({ slices, levels }) {
  const order = new Int32Array(slices.count),
    folded = { count: 0 };
  const newLevels = levels.map(own =>
    foldLevels(own, slices).map(indexes => {
      order.set(indexes, folded.count);
      return { from: folded.count, to: (folded.count += indexes.length) };
    }),
  );

  for (const [name, values] of Object.entries(slices)) {
    if (name === 'count') continue;

    const column = (folded[name] = new Float64Array(folded.count));

    for (let at = 0; at < folded.count; at++) column[at] = values[order[at]];
  }
  return { slices: folded, levels: newLevels };
}

function startFolding() {
  const deepest = (data.tracks.levels ?? []).reduce((most, levels) => Math.max(most, levels), 0);

  state.isFolded = hasBothSides() && deepest > MOST_PLAIN_LEVELS;
}
