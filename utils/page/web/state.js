// What the tabs share, and so what links them: the selection and the search.

const NONE = -1;

const state = {
  selected: NONE, // a row of data.functions
  spot: null, // the description of the call, path, track or mark that was picked
  query: '',
  matches: null, // by function, while there is a query
  isFolded: false, // see folding.js
  weight: 0, // of the flame graphs; see memory.js
};

const listeners = [];

function announce(change) {
  for (const listener of listeners) listener(change);
}

function select(fn, spot = null) {
  state.selected = fn;
  state.spot = spot;
  announce('selection');
}

// Whether what a tab has picked, whose function is this or NONE, is still what is selected.
const isStillPicked = fn => fn === state.selected && (fn !== NONE || state.spot !== null);

const matchesQuery = text => text.toLowerCase().includes(state.query);

function search(text) {
  state.query = text.trim().toLowerCase();
  state.matches = state.query ? Uint8Array.from(data.functions.name, matchesQuery) : null;
  announce('search');
}

// Whether n and N stop at this function.
const isSought = fn => (state.matches ? state.matches[fn] === 1 : fn === state.selected);

// The last row stands for the functions that did not fit, if there are any.
const listedCount = () => Math.min(data.functions.count, data.page.functions[0]);

const isOwn = fn => data.functions.isOwn[fn] === 1;

// Whether there is code of the project and of libraries, and so anything to tell apart.
function hasBothSides() {
  const sides = () => data.functions.isOwn.subarray(0, listedCount());

  return (state.hasBothSides ??= sides().includes(0) && sides().includes(1));
}

const standsOut = fn => isOwn(fn) && hasBothSides();
const standsBack = fn => !isOwn(fn) && hasBothSides() && data.functions.kind[fn] !== 'await';

// A row for a tab's `keys`. Each key in `values` calls run(view, its value).
function keysWith(values, help, run) {
  return { keys: Object.keys(values), help, run: (view, key) => run(view, values[key]) };
}

// To add a tab, push { id, title, keys, create, isWanted, isWide } here. The last two may be left
// out; a wide tab starts without the summary beside it.
//
// Each of `keys` is { keys, help, run(view, key) }, and may have an `isWanted` too. create(panel) is
// called when the tab is first shown, and returns a view, which has:
//   element          what takes the keyboard's focus
//   update(change)   after a change of the 'selection', the 'search', the 'theme', the 'folding',
//                    the 'weight' or the 'tab'
//   reveal()         brings the selected function into sight
//   step(direction)  goes to the next or the previous of what is sought
const tabs = [];
