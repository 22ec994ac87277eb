// A canvas that scrolls over a taller picture, and drawing that the timeline and flame graphs share.

const ROW = 18;
const FONT = '11px system-ui, sans-serif';
const LEAST_LABEL = 24;

class Surface {
  // `owner` has paint(surface) and describeAt(x, y), with y counted from the top of the canvas.
  constructor(panel, label, owner) {
    this.owner = owner;
    this.canvas = make('canvas');
    this.spacer = make('div');
    this.element = make(
      'div.scroller',
      {
        tabindex: 0,
        role: 'application',
        'aria-label': label,
        scroll: () => this.invalidate(),
        pointerleave: () => showTooltip(),
        pointermove: event =>
          showTooltip(event, !event.buttons && owner.describeAt(...this.pointOf(event))),
      },
      this.canvas,
      this.spacer,
    );
    this.context = this.canvas.getContext('2d', { alpha: false });
    this.widths = [new Map(), new Map()]; // of plain and of bold texts
    this.isBold = false;
    this.pictureHeight = 0;
    panel.append(this.element);
    this.measure();
    new ResizeObserver(() => this.measure()).observe(this.element);
  }

  get top() {
    return this.element.scrollTop;
  }

  measure() {
    if (!this.element.clientWidth) return;
    this.width = this.element.clientWidth;
    this.height = this.element.clientHeight;
    this.canvas.style.width = `${this.width}px`;
    this.canvas.style.height = `${this.height}px`;
    this.setPictureHeight(this.pictureHeight);
    this.invalidate();
  }

  setPictureHeight(height) {
    this.pictureHeight = height;
    this.spacer.style.height = `${Math.max(0, height - this.height)}px`;
  }

  pointOf(event) {
    const box = this.canvas.getBoundingClientRect();

    return [event.clientX - box.left, event.clientY - box.top];
  }

  // Scrolls as little as it can. The first `covered` pixels of the canvas show something else.
  scrollToShow(y, covered = 0) {
    this.element.scrollTop = clamp(this.top, y + 2 * ROW - this.height, y - covered - ROW);
  }

  invalidate() {
    this.pending ||= requestAnimationFrame(() => {
      this.pending = 0;
      this.paint();
    });
  }

  paint() {
    const { canvas, context } = this;
    const width = Math.round(this.width * devicePixelRatio);
    const height = Math.round(this.height * devicePixelRatio);

    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.font = FONT;
    context.textBaseline = 'middle';
    this.box(0, 0, this.width, this.height, palette.page);
    this.owner.paint(this);
  }

  box(x, y, width, height, colour) {
    this.context.fillStyle = colour;
    this.context.fillRect(x, y, width, height);
  }

  outline(x, y, width, height) {
    this.context.strokeStyle = palette.text;
    this.context.lineWidth = 1.5;
    this.context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 1.5, 1), height - 1);
  }

  widthOf(text) {
    const widths = this.widths[Number(this.isBold)];

    if (widths.size > 50000) widths.clear();
    if (!widths.has(text)) widths.set(text, this.context.measureText(text).width);
    return widths.get(text);
  }

  setBold(isBold) {
    if (isBold !== this.isBold) this.context.font = isBold ? `bold ${FONT}` : FONT;
    this.isBold = isBold;
  }

  // Centred on y, and cut to fit in `room`.
  text(text, x, y, room, colour) {
    const width = this.widthOf(text);
    const kept = Math.floor((text.length * room) / width) - 2;

    if (width > room && kept < 2) return;
    this.context.fillStyle = colour;
    this.context.fillText(
      width > room ? `${text.slice(0, kept).replace(/[\ud800-\udbff]$/, '')}…` : text,
      x,
      y,
      room,
    );
  }

  // A frame's name, which loses its module before it loses its end. `extra` follows if it fits.
  label(fn, x, y, width, extra, colour = labelColour(fn)) {
    this.setBold(standsOut(fn));

    const name = data.functions.name[fn],
      prefix = `${data.functions.module[fn]}.`;
    const room = width - 7,
      spare = room - this.widthOf(name) - 8;

    this.text(
      spare < -8 && name.startsWith(prefix) ? name.slice(prefix.length) : name,
      x + 4,
      y + ROW / 2,
      room,
      colour,
    );
    this.setBold(false);
    if (spare > 40 && this.widthOf(extra) < spare) {
      this.context.globalAlpha = 0.75;
      this.text(extra, x + 4 + room - spare, y + ROW / 2, spare, colour);
      this.context.globalAlpha = 1;
    }
  }
}
