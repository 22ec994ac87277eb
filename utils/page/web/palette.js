// Colours: a hue for each kind of frame, and a shade of it for each module. The project's frames
// are strong and their names bold; those of libraries are pale.

const KINDS = {
  python: { label: 'Python', hue: 212 },
  r: { label: 'R', hue: 186 },
  builtin: {
    label: 'Builtin',
    hue: 142,
    vividness: 0.7,
    about: 'A C function under its Python name',
  },
  native: { label: 'Native', hue: 33 },
  region: { label: 'Region', hue: 278 },
  await: { label: 'Await', hue: 48, about: 'The time for which a coroutine was suspended' },
  gc: { label: 'Garbage collection', hue: 356 },
  sampled: {
    label: 'Sampled',
    hue: 318,
    about: 'A native function from stack samples: its time is an estimate, and it has no calls',
  },
};

const THEME_COLOURS = [
  'page',
  'panel',
  'line',
  'grid',
  'text',
  'soft',
  'quiet',
  'accent',
  'chosen',
  'faded',
  'mark',
  'warning',
  'warning-text',
  'frame-lightness',
  'frame-saturation',
  'strong-lightness',
  'own-lightness',
  'library-lightness',
  'selected-lightness',
  'curve-lightness',
  ...['gil', 'lock', 'io', 'child', 'sleep', 'preempted', 'other', 'text'].map(key => `wait-${key}`),
];

const palette = { frames: [] };

function setTheme(name) {
  document.documentElement.dataset.theme = name;

  const style = getComputedStyle(document.documentElement);

  for (const key of THEME_COLOURS) palette[key] = style.getPropertyValue(`--${key}`).trim();
  palette.frames = [];
  palette.stripes = makeStripes();
  announce('theme');
}

// Laid over whatever is not one call.
function makeStripes() {
  const context = make('canvas', { width: 6, height: 6 }).getContext('2d');

  context.fillStyle = palette.page;
  context.globalAlpha = 0.55;
  for (let i = 0; i < 12; i++) context.fillRect((5 - (i % 6) + (i > 5)) % 6, i % 6, 1, 1);
  return context.createPattern(context.canvas, 'repeat');
}

const isSampled = fn => data.functions.kind[fn] === 'sampled';
const isInterpreted = fn => ['python', 'r'].includes(data.functions.kind[fn]);
const kindLabel = kind => KINDS[kind]?.label ?? kind;

function kindColour(kind, lightness, turn = 0, strength = 1) {
  const { hue, vividness = 1 } = KINDS[kind] ?? { hue: 0, vividness: 0 };

  return `hsl(${hue + turn} ${strength * vividness * palette['frame-saturation']}% ${lightness}%)`;
}

function makeKind(kind, isHollow) {
  const swatch = make(isHollow ? 'span.kind.hollow' : 'span.kind', {
    title: KINDS[kind]?.about ?? kindLabel(kind),
  });

  swatch.style.setProperty('--swatch', KINDS[kind] ? `hsl(${KINDS[kind].hue} 62% 52%)` : 'gray');
  return swatch;
}

const makeSwatch = fn => makeKind(data.functions.kind[fn], standsBack(fn));

// A function's swatch and name.
function makeName(fn) {
  const side = standsOut(fn) ? '.own' : standsBack(fn) ? '.library' : '';

  return [makeSwatch(fn), make(`span.name${side}`, {}, data.functions.name[fn])];
}

// From -1 to 1.
function scatter(text) {
  let hash = 0;

  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
  return hash / 2 ** 31;
}

const isFaded = fn => state.matches !== null && !state.matches[fn];

function frameColour(fn) {
  const { kind, module, name } = data.functions;

  if (fn === NONE) return palette.line;
  if (fn === state.selected) return kindColour(kind[fn], palette['selected-lightness']);
  if (isFaded(fn)) return palette.faded;

  // Among faded frames, a match must be strong whoever's it is.
  if (state.matches) return kindColour(kind[fn], palette['own-lightness']);

  const side = standsOut(fn) ? 'own' : standsBack(fn) ? 'library' : 'frame';

  return (palette.frames[fn] ??= kindColour(
    kind[fn],
    Number(palette[`${side}-lightness`]) + 2 * scatter(module[fn]) + 1.5 * scatter(name[fn]),
    9 * scatter(`${module[fn]}.`),
    { own: 1.2, library: 0.6, frame: 1 }[side],
  ));
}

// Of a name that lies on frameColour().
function labelColour(fn) {
  if (fn === state.selected) return palette.page;
  return isFaded(fn) || (standsBack(fn) && !state.matches) ? palette.quiet : palette.text;
}

// `change` is from -1, all gone, to 1, all new. Red and blue suit the colour-blind too.
function changeColour(change) {
  const strength = Math.sqrt(Math.abs(change));
  const from = Number(palette['frame-lightness']),
    to = Number(palette['strong-lightness']);
  const lightness = from + (to - from) * (1.6 * strength - 0.6);

  return `hsl(${change > 0 ? 4 : 214} ${strength * palette['frame-saturation']}% ${lightness}%)`;
}
