// What record --memory adds: the flame graphs' weights, the functions' sizes, and the charts of
// each process's heap and resident size. heaps.c writes the tables.

// As enum weight. The trees of a weight are data.topDownKEY and data.bottomUpKEY.
const WEIGHTS = [
  { key: '', title: 'Time' },
  { key: 'Allocated', title: 'Allocated', about: 'bytes allocated' },
  { key: 'Retained', title: 'Retained', about: 'bytes still live at the end' },
  { key: 'AtPeak', title: 'At peak', about: 'bytes live at the high-water mark' },
];

// The columns of data.sizes, in the order of the bits of its `rough`.
const SIZES = [
  ['allocated', 'Allocated'],
  ['selfAllocated', 'Self alloc.'],
  ['retained', 'Retained'],
  ['peak', 'At peak'],
];

const CHART_HEIGHT = 64;
const CHART_PADDING = 5;

const hasMemory = () => Boolean(data.memory);

const WEIGHT_KEY = {
  keys: ['m'],
  help: 'time, or the bytes allocated, retained or live at the peak',
  isWanted: hasMemory,
  run: () => setWeight((state.weight + 1) % WEIGHTS.length),
};

function setWeight(weight) {
  state.weight = weight;
  announce('weight');
}

function makeWeightButtons() {
  return WEIGHTS.map(({ title, about }, weight) => {
    const button = make(
      'button',
      { click: () => setWeight(weight), title: `Key m: width is ${about ?? 'time'}` },
      title,
    );
    const show = () => button.setAttribute('aria-pressed', state.weight === weight);

    show();
    listeners.push(show);
    return button;
  });
}

function formatSize(fn, column) {
  const bytes = data.sizes[SIZES[column][0]][fn];

  return bytes ? (data.sizes.rough[fn] & (1 << column) ? '~' : '') + formatBytes(bytes) : '–';
}

// For the table of functions.
const sizeColumns = () =>
  SIZES.map(([key, title], column) => ({
    title,
    width: '92px',
    value: fn => data.sizes[key][fn],
    cell: fn => make('div', {}, formatSize(fn, column)),
  }));

// For a function's details.
const sizeFacts = fn =>
  data.sizes?.allocated?.[fn]
    ? [
        ['Allocated', `${formatSize(fn, 0)}; self ${formatSize(fn, 1)}`],
        ['Of its own', `retained ${formatSize(fn, 2)}; at the peak ${formatSize(fn, 3)}`],
      ]
    : [];

// A size that holds from each of its times until the next.
class Curve {
  constructor(first, count) {
    let time = 0;

    this.bytes = data.heapPoints.bytes?.subarray(first, first + count) ?? [];
    this.times = Float64Array.from(this.bytes, (unused, i) => (time += data.heapPoints.gap[first + i]));
    this.most = this.bytes.reduce((most, bytes) => Math.max(most, bytes), 0);
  }

  // The point that holds at this time, or NONE.
  indexAt(time) {
    return lowerBound(this.times, time, 0, this.times.length) - 1;
  }

  trace(context, timeline, yOf) {
    const { times, bytes } = this;
    let y = yOf(0),
      x = timeline.gutter;

    context.beginPath();
    for (let at = Math.max(this.indexAt(timeline.from), 0), i = 0; at < times.length; at++) {
      x = clamp(timeline.xOf(times[at]), timeline.gutter, timeline.surface.width);
      if (i++) context.lineTo(x, y);
      else context.moveTo(x, y);
      if (times[at] > timeline.to) break;
      context.lineTo(x, (y = yOf(bytes[at])));
    }
    if (y < yOf(0)) context.lineTo((x = timeline.surface.width), y);
    return x;
  }
}

// An item of the timeline, below its process's heading.
class MemoryChart {
  // By the numbers of the processes.
  static readAll() {
    const charts = new Map();
    let first = 0;

    const take = count => new Curve((first += count) - count, count);

    for (const row of rowsOf(data.heaps ?? { count: 0 }))
      charts.set(
        data.heaps.process[row],
        new MemoryChart(take(data.heaps.heap[row]), take(data.heaps.resident[row])),
      );
    return charts;
  }

  constructor(heap, resident) {
    Object.assign(this, { heap, resident });
  }

  paint(timeline, y) {
    const { surface, gutter } = timeline;
    const { context } = surface;
    const { heap, resident } = this;
    const scale = (CHART_HEIGHT - 2 * CHART_PADDING) / Math.max(heap.most, resident.most, 1);
    const yOf = bytes => y + CHART_HEIGHT - CHART_PADDING - bytes * scale;
    const peak = timeline.xOf(data.memory.peakTime[0]);

    context.lineWidth = 1;
    context.lineTo(heap.trace(context, timeline, yOf), yOf(0));
    Object.assign(context, { fillStyle: `${palette.accent}50`, strokeStyle: palette.accent });
    context.fill();
    context.stroke();
    resident.trace(context, timeline, yOf);
    context.strokeStyle = palette.soft;
    context.stroke();
    if (peak >= gutter) surface.box(peak, y, 1, CHART_HEIGHT, palette.mark);
    surface.box(0, y, gutter, CHART_HEIGHT, palette.page);
    surface.box(gutter - 1, y, 1, CHART_HEIGHT, palette.line);
    surface.box(0, y + CHART_HEIGHT - 1, surface.width, 1, palette.line);
    [
      ['Memory', palette.text],
      [`heap, up to ${formatBytes(heap.most)}`, palette.accent],
      [resident.most ? `resident, up to ${formatBytes(resident.most)}` : '', palette.soft],
    ].forEach(([text, colour], i) => surface.text(text, 20, y + 12 + 14 * i, gutter - 26, colour));
  }

  describe(time, step) {
    const fact = (title, curve) =>
      curve.indexAt(time) !== NONE && [title, formatBytes(curve.bytes[curve.indexAt(time)])];

    return {
      title: `Memory at ${formatMoment(time, step)}`,
      facts: [
        fact('Heap', this.heap),
        fact('Resident', this.resident),
        ['High-water mark', `at ${formatMoment(data.memory.peakTime[0], step)}`],
      ],
    };
  }
}
