// The "What if" tab's chart: the run's gain against a function's speed-up.

const CHART_CURVES = 6;
const CHART_MARGIN = { left: 52, top: 30, bottom: 42 };
const CURVE_HUES = [212, 28, 150, 320, 262, 186];
const LABEL_HEIGHT = 14;

// The time of the run with a row of data.ranking made faster, by a row of data.speedups.
const predictedTime = (row, point) => data.predictions.time[row * data.speedups.count + point];

function gainOf(row, point) {
  const [baseline] = data.whatif.baseline;

  return baseline ? 100 * (1 - predictedTime(row, point) / baseline) : 0;
}

function formatGain(gain) {
  return `${gain <= -0.05 ? '−' : ''}${Math.abs(gain).toFixed(1)}%`;
}

function curveColour(row) {
  return row < CHART_CURVES
    ? `hsl(${CURVE_HUES[row]} 70% ${palette['curve-lightness']}%)`
    : palette.text;
}

class GainChart {
  // `owner` has `picked`, `rows`, describe(row) and pick(row).
  constructor(panel, owner) {
    const gains = rowsOf(data.ranking).flatMap(row =>
      rowsOf(data.speedups).map(point => gainOf(row, point)),
    );
    const [least, most] = [Math.min(0, ...gains), Math.max(5, ...gains)];
    const power = 10 ** Math.floor(Math.log10((most - least) / 5));

    this.owner = owner;
    this.step = power * [1, 2, 5, 10].find(factor => 5 * power * factor >= most - least);
    this.least = this.step * Math.floor(least / this.step + 0.05);
    this.most = this.step * Math.ceil(most / this.step);
    this.surface = new Surface(panel, 'Gain against speed-up; the table has the figures', this);
    this.surface.element.setAttribute('role', 'img');
    this.surface.element.tabIndex = -1;
    this.surface.element.addEventListener('click', event => {
      const row = this.rowAt(...this.surface.pointOf(event));

      if (row !== NONE) owner.pick(row);
      owner.element.focus();
    });
  }

  get right() {
    return this.surface.width - Math.min(190, this.surface.width / 3);
  }

  get bottom() {
    return this.surface.height - CHART_MARGIN.bottom;
  }

  xOf(percent) {
    return CHART_MARGIN.left + ((this.right - CHART_MARGIN.left) * percent) / 100;
  }

  yOf(gain) {
    const share = (gain - this.least) / (this.most - this.least);

    return this.bottom - (this.bottom - CHART_MARGIN.top) * share;
  }

  pointsOf(row) {
    return [
      [this.xOf(0), this.yOf(0)],
      ...rowsOf(data.speedups).map(point => [
        this.xOf(data.speedups.percent[point]),
        this.yOf(gainOf(row, point)),
      ]),
    ];
  }

  // The first rows and the picked one, each with a place for its name that no other has.
  curves() {
    const { rows, picked } = this.owner;
    const curves = [...new Set([...rows.slice(0, CHART_CURVES), picked])]
      .filter(row => row !== NONE)
      .map(row => ({ row, points: this.pointsOf(row) }))
      .sort((a, b) => a.points.at(-1)[1] - b.points.at(-1)[1]);
    let taken = -Infinity;

    curves.forEach((curve, i) => {
      const lowest = this.bottom - LABEL_HEIGHT * (curves.length - 1 - i);

      taken = curve.labelY = clamp(curve.points.at(-1)[1], taken + LABEL_HEIGHT, lowest);
    });
    return curves;
  }

  rowAt(x, y) {
    let best = { row: NONE, distance: 8 };

    for (const { row, points, labelY } of this.curves()) {
      const next = points.findIndex(([pointX]) => pointX > x);
      const [[x0, y0] = [], [x1, y1] = []] = [points[next - 1], points[next]];
      const distance = Math.abs(y - (next < 0 ? labelY : y0 + ((y1 - y0) * (x - x0)) / (x1 - x0)));

      if (distance < best.distance) best = { row, distance };
    }
    return best.row;
  }

  describeAt(x, y) {
    const row = this.rowAt(x, y);

    return row !== NONE && this.owner.describe(row);
  }

  paint(surface) {
    const curves = this.curves();
    const isPicked = ({ row }) => row === this.owner.picked;

    this.paintAxes(surface);
    for (const curve of curves.sort((a, b) => isPicked(a) - isPicked(b) || b.row - a.row))
      this.paintCurve(surface, curve, isPicked(curve));
  }

  paintAxes(surface) {
    const { left } = CHART_MARGIN;
    const centred = (text, x, y) =>
      surface.text(text, x - surface.widthOf(text) / 2, y, surface.width, palette.soft);

    for (let gain = this.least; gain <= this.most; gain += this.step) {
      const text = `${gain}%`.replace('-', '−'),
        y = Math.round(this.yOf(gain));

      surface.box(left, y, this.right - left, 1, gain ? palette.grid : palette.soft);
      surface.text(text, left - 8 - surface.widthOf(text), y, left, palette.soft);
    }
    for (const percent of [0, ...data.speedups.percent])
      centred(`${percent}%`, this.xOf(percent), this.bottom + 12);
    centred("Speed-up: the share of the function's time that goes", this.xOf(50), this.bottom + 28);
    surface.text('Gain: how much shorter the run gets', 12, 13, surface.width, palette.soft);
  }

  paintCurve(surface, { row, points, labelY }, isPicked) {
    const { context } = surface;
    const colour = curveColour(row);

    context.globalAlpha = isPicked || this.owner.picked === NONE ? 1 : 0.55;
    context.strokeStyle = context.fillStyle = colour;
    context.lineWidth = isPicked ? 3 : 1.5;
    context.beginPath();
    for (const point of points) context.lineTo(...point);
    context.stroke();
    for (const point of points.slice(1)) {
      context.beginPath();
      context.arc(...point, isPicked ? 4 : 2.5, 0, 2 * Math.PI);
      context.fill();
    }
    context.globalAlpha = 1;
    context.font = isPicked ? `600 ${FONT}` : FONT;
    surface.text(data.ranking.name[row], this.right + 10, labelY, surface.width - this.right - 14, colour);
    context.font = FONT;
  }
}
