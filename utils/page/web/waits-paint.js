// Drawing waits: a row of them above each thread's calls, and arrows from those who ended them.

const LEAST_ARROW_WAIT = 14; // pixels; arrows to narrower waits would hide the picture
const ARROW_HEAD = 4;

class WaitsPainter {
  constructor(timeline) {
    this.timeline = timeline;
    this.waits = timeline.tracks.waits;
    this.arrows = []; // the places in sight that get one
  }

  // `y` is the top of the track. Its calls are drawn already, and turn grey where it was not running.
  paintRow(track, y) {
    const { surface, gutter, scale, from: origin, to: limit, painter, place } = this.timeline;
    const { start, end } = this.waits;
    const { from, to } = track.waits;
    const [born, gone] = painter.spanOf(data.tracks.first[track.row], data.tracks.last[track.row]);
    const top = y + STRIP;
    let narrow = null; // the waits that begin in one pixel

    if (born < gone) surface.box(born, top + WAIT_ROW / 2 - 2, gone - born, 1, palette.soft);
    for (let at = lowerBound(end, origin, from, to); at < to && start[at] <= limit; at++) {
      const left = gutter + Math.max(start[at] - origin, 0) * scale;
      const width = gutter + (Math.min(end[at], limit) - origin) * scale - left;

      if (narrow && (width >= 1 || narrow.x !== Math.floor(left))) {
        this.paintPixel(narrow, top);
        narrow = null;
      }
      if (width >= 1) {
        this.paintWait({ track, wait: at }, left, top, width);
      } else {
        narrow ??= { x: Math.floor(left), off: 0, longest: at };
        narrow.off += data.waits.off[at];
        if (data.waits.off[at] > data.waits.off[narrow.longest]) narrow.longest = at;
      }
    }
    if (narrow) this.paintPixel(narrow, top);
    if (place?.track === track && 'wait' in place) painter.outlinePlace(top - 1, WAIT_ROW - 1);
  }

  // As tall as the share of its time that was waiting, so that many tiny waits do not look long.
  paintShare(wait, x, top, width, share) {
    const height = clamp(Math.round(share * (WAIT_ROW - 3)), 3, WAIT_ROW - 3);
    const y = top + Math.floor((WAIT_ROW - 3 - height) / 2);

    this.timeline.surface.box(x, y, width, height, palette[`wait-${stateOfWait(wait)}`]);
  }

  paintPixel({ x, off, longest }, top) {
    this.paintShare(longest, x, top, 1, off * this.timeline.scale);
  }

  paintWait(place, x, top, width) {
    const { surface, to } = this.timeline;
    const { merged, off, length, isEstimate } = data.waits;
    const { track, wait } = place;
    const inner = width - (width > 4 ? 1 : 0);

    this.paintShare(wait, x, top, inner, merged[wait] ? off[wait] / length[wait] : 1);
    if (merged[wait] || isEstimate[wait]) surface.box(x, top, inner, WAIT_ROW - 3, palette.stripes);
    if (merged[wait]) return;
    if (!isEstimate[wait] && !state.query)
      this.paintGrey(x, top + WAIT_ROW, width, track.height - STRIP - WAIT_ROW - 1);
    if (width >= LEAST_ARROW_WAIT && this.waits.end[wait] <= to) this.arrows.push(place);
    if (width >= LEAST_LABEL && !isEstimate[wait]) this.paintLabel(wait, x + 4, top, width - 7);
  }

  // This keeps the lightness, and so the names stay legible.
  paintGrey(x, y, width, height) {
    const { surface } = this.timeline;

    surface.context.globalCompositeOperation = 'saturation';
    surface.box(x, y, width, height, '#808080c8');
    surface.context.globalCompositeOperation = 'source-over';
  }

  paintLabel(wait, x, top, room) {
    const { surface } = this.timeline;
    const title = titleOfWait(wait);
    const text = [
      `${title}  ${formatTime(data.waits.off[wait])}`,
      title,
      title.replace(/^waiting for (the |an? )?/, ''),
    ].find(each => surface.widthOf(each) <= room);

    if (text) surface.text(text, x, top + (WAIT_ROW - 3) / 2, room, palette['wait-text']);
  }

  // After all the rows. `shift` is from a track's top to the canvas.
  paintArrows(shift) {
    const { surface, gutter, place, showsArrows } = this.timeline;
    const { context } = surface;

    context.save();
    context.beginPath();
    context.rect(gutter, 0, surface.width, surface.height);
    context.clip();
    for (const each of showsArrows ? this.arrows : [])
      this.paintArrow(each, shift, `${palette.text}90`, 1);
    if (place && 'wait' in place) this.paintArrow(place, shift, palette.text, 2);
    context.restore();
    this.arrows = [];
  }

  paintArrow({ track, wait }, shift, colour, thickness) {
    const { timeline } = this;
    const { context } = timeline.surface;
    const waking = this.waits.wakingOf(wait);
    const isShown = ({ groups }) => groups.every(group => group.isOpen);

    if (!waking || waking.track === track || !isShown(track) || !isShown(waking.track)) return;

    const middleOf = ({ top }) => top + shift + STRIP + (WAIT_ROW - 3) / 2;
    const side = Math.sign(track.top - waking.track.top);

    // Canvases lose lines whose ends are very far away.
    const xOf = time => clamp(timeline.xOf(time), -1e5, 1e5);
    const [x, y] = [xOf(waking.time), middleOf(waking.track)];
    const [toX, toY] = [xOf(this.waits.end[wait]), middleOf(track) - (side * WAIT_ROW) / 2];
    const angle = Math.atan2(toY - y, toX - x),
      size = ARROW_HEAD + 2 * thickness;

    context.strokeStyle = context.fillStyle = colour;
    context.lineWidth = thickness;
    context.beginPath();
    context.moveTo(x, y);
    context.lineTo(toX - size * 0.8 * Math.cos(angle), toY - size * 0.8 * Math.sin(angle));
    context.stroke();
    context.beginPath();
    context.arc(x, y, 1 + thickness, 0, 2 * Math.PI);
    context.moveTo(toX, toY);
    for (const turn of [-0.45, 0.45])
      context.lineTo(toX - size * Math.cos(angle + turn), toY - size * Math.sin(angle + turn));
    context.fill();
  }
}
