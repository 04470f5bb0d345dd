// Draws the lanes. The cost of a frame follows the pixels in view, not the spans in the run:
// spans too narrow to tell apart are skipped by binary search and drawn as one block.

const pen = canvas.getContext("2d", { alpha: false });
const FONT = '11px system-ui, "Segoe UI", "Liberation Sans", sans-serif';
const KIND_HUES = { task: 215, sample: 175, capture: 190, pass: 265, session: 300, context: 235 };
const NAMED_KINDS = ["submission", "list", "command"];
const NAME_HUES = [205, 150, 38, 262, 180, 88, 322, 228, 24, 55, 285, 125];
const colours = {};

function readColours() {
  const style = getComputedStyle(document.documentElement);
  const names = "paper panel line grid text faint accent idle wait bad mark hazard fault timeout";
  for (const name of `${names} failure submit fence match shade on-span`.split(" ")) {
    colours[name] = style.getPropertyValue(`--${name}`).trim();
  }
  colours.hues = Array.from({ length: 360 }, (_, hue) => `hsl(${hue} ${colours.shade})`);
  repaint();
}

function hueOf(text) {
  let hash = 0;
  for (const letter of text.slice(0, 200)) hash = (hash * 31 + letter.codePointAt(0)) % 1000003;
  return NAME_HUES[hash % NAME_HUES.length];
}

/** A crowd has one colour for its kind, because those of names would flicker as it moves. */
function fillOf(run, id, crowd) {
  const tone = run.toneOf(id);
  if (tone !== BUSY) return [colours.idle, colours.wait, null, colours.bad][tone];
  const kind = run.kindOf(id);
  if (!NAMED_KINDS.includes(kind)) return colours.hues[KIND_HUES[kind] ?? hueOf(kind)];
  if (crowd) return colours.hues[160];
  run.hues ??= new Uint16Array(run.texts.length);
  return colours.hues[(run.hues[run.spans.name[id]] ||= hueOf(run.nameOf(id)))];
}

function rectangle(colour, x, y, width, height) {
  pen.fillStyle = colour;
  pen.fillRect(x, y, width, height);
}

/** Writes `text` from x, cut to `room` pixels, and returns its width. */
function write(text, colour, x, y, room = 2000) {
  text = text.slice(0, Math.ceil(room / 3));
  let width = pen.measureText(text).width;
  for (let kept = text.length; width > room; width = pen.measureText(text).width) {
    kept = Math.min(kept - 1, Math.floor((kept * room) / width) - 1);
    if (kept < 2) return 0;
    text = `${text.slice(0, kept)}…`;
  }
  pen.fillStyle = colour;
  pen.fillText(text, x, y);
  return width;
}

function paintStrip(run, { start, end, idAt }, top, height) {
  const [scale, zero] = [pixelsPerTick(), view.from];
  const pixel = (time) => clamp(view.margin + (time - zero) * scale, view.margin - 9, view.width + 9);
  let block = null;
  const flush = () => {
    if (block) rectangle(block.fill, block.left, top, block.right - block.left, height);
    block = null;
  };
  for (let at = firstFrom(end, view.from); at < start.length && start[at] <= view.to; ) {
    const [id, left, right] = [idAt(at), Math.round(pixel(start[at])), Math.round(pixel(end[at]))];
    if ((end[at] - start[at]) * scale >= 4) {
      flush();
      paintSpan(run, id, left, right - 1, top, height);
      at++;
      continue;
    }
    const reach = Math.max(right, left + 1);
    if (block && left <= block.right) {
      const tone = run.toneOf(id);
      if (tone >= block.tone && tone < BAD) [block.fill, block.tone] = [fillOf(run, id, true), tone];
      block.right = Math.max(block.right, reach);
    } else {
      flush();
      block = { left, right: reach, fill: fillOf(run, id, false), tone: run.toneOf(id) };
    }
    at = firstFrom(end, zero + (reach - view.margin) / scale, at + 1);
  }
  flush();
}

function paintSpan(run, id, left, right, top, height) {
  rectangle(fillOf(run, id, false), left, top, right - left, height);
  const cut = run.isUnfinished(id) && right - left > 8;
  if (cut) rectangle(colours.bad, right - 3, top, 3, height);
  const from = Math.max(left, view.margin) + 4;
  const room = Math.min(right, view.width) - from - (cut ? 5 : 2);
  if (room > 22 && height > 12) {
    const ink = [colours.faint, colours.text, colours["on-span"], "#fff"][run.toneOf(id)];
    write(run.labelOf(id), ink, from, top + height / 2 + 0.5, room);
  }
}

function paintFlags(run, row, top) {
  const times = run.flags.time;
  const y = top + row.y + row.height / 2;
  let at = firstFrom(times, view.from, row.flagsFrom, row.flagsTo);
  while (at < row.flagsTo && times[at] <= view.to) {
    const [x, kind] = [xOf(times[at]), run.kindOf(~at)];
    const next = firstFrom(times, timeAt(x + 6), at + 1, row.flagsTo);
    diamond(kind === "signal" ? colours.fence : colours.mark, x, y, 4);
    if (row.from === row.to) {
      const room = (next < row.flagsTo ? Math.min(xOf(times[next]), view.width) : view.width) - x;
      const more = next - at > 1 ? ` +${next - at - 1}` : "";
      if (room > 50) write(run.labelOf(~at) + more, colours.faint, x + 8, y + 0.5, room - 16);
    }
    at = next;
  }
}

function diamond(colour, x, y, size) {
  pen.beginPath();
  pen.moveTo(x, y - size - 1);
  pen.lineTo(x + size, y);
  pen.lineTo(x, y + size + 1);
  pen.lineTo(x - size, y);
  pen.closePath();
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [colour, colours.paper, 1.5];
  pen.stroke();
  pen.fill();
}

/** A point holds the value of the interval that ends at it. Each pixel shows its highest. */
function paintPlot(plot, top) {
  const bottom = top + PLOT + GAP / 2;
  const [fill, edge] = [new Path2D(), new Path2D()];
  for (const { times, values } of plot.series) {
    let at = firstFrom(times, view.from);
    let left = Math.max(view.margin, xOf(intervalStart(times, at)));
    let drawn = false;
    while (at < times.length && left < view.width) {
      const next = firstFrom(times, timeAt(left + 1), at + 1);
      let peak = 0;
      for (; at < next; at++) if (values[at] > peak) peak = values[at];
      const right = Math.min(view.width, Math.max(xOf(times[at - 1]), left + 1));
      const y = bottom - (peak / (plot.top || 1)) * (PLOT - 4);
      fill.rect(left, y, right - left, bottom - y);
      edge[drawn ? "lineTo" : "moveTo"](left, y);
      edge.lineTo(right, y);
      [left, drawn] = [right, true];
    }
  }
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [colours.accent, colours.accent, 1];
  pen.stroke(edge);
  pen.globalAlpha = 0.22;
  pen.fill(fill);
  pen.globalAlpha = 1;
}

function intervalStart(times, at) {
  return at > 0 ? times[at - 1] : times[0] - (times.length > 1 ? times[1] - times[0] : 0);
}

function paintLane(pane, lane, top) {
  const run = pane.run;
  if (lane.plot) return paintPlot(lane.plot, top + lane.y);
  if (isSqueezed(lane)) {
    const bands = bandsOf(run, lane);
    const height = CROWD_HEIGHT / bands.length;
    bands.forEach((layers, at) => {
      const y = Math.round(top + lane.y + GAP / 2 + at * height);
      for (const strip of layers) paintStrip(run, strip, y, Math.round(height) - 1);
    });
    return;
  }
  const first = Math.max(0, Math.floor((pane.scroll - lane.y) / ROW) - 1);
  for (const row of lane.rows.slice(first, first + Math.ceil(pane.height / ROW) + 2)) {
    paintStrip(run, run.stripOf(row), top + row.y, ROW - 1);
    paintFlags(run, row, top);
  }
}

function paintLaneName(pane, lane, top) {
  const room = view.margin - 30;
  const y = clamp(pane.top, top + lane.y, top + lane.y + lane.height - ROW - GAP) + ROW / 2 + 2;
  write(lane.name, colours.text, 22, y, room);
  const notes = lane.levels.slice(0, lane.rows.length - 1);
  if (lane.plot) notes.push(`to ${formatNumber(lane.plot.top)} ${lane.plot.unit}`);
  if (isCrowded(lane)) {
    notes.push(`${formatNumber(lane.rows.length)} rows: ${lane.open ? "squeeze" : "open"}`);
  }
  const colour = isCrowded(lane) ? colours.accent : colours.faint;
  notes.forEach((note, at) => write(note, colour, 30, y + (at + 1) * ROW, room - 4));
}

function clipped(x, y, width, height, paint) {
  pen.save();
  pen.beginPath();
  pen.rect(x, y, width, height);
  pen.clip();
  paint();
  pen.restore();
}

function paintPane(pane) {
  const [run, top, wide] = [pane.run, pane.top - pane.scroll, view.width - view.margin];
  const inView = (y, height) => height > 0 && y + height > pane.scroll && y < pane.scroll + pane.height;
  const groups = run.groups.filter((group) => inView(group.y, GROUP_HEAD));
  const lanes = run.groups.flatMap((g) => g.lanes).filter((lane) => inView(lane.y, lane.height));
  clipped(0, pane.top, view.width, pane.height, () => {
    for (const lane of lanes) {
      rectangle(colours.grid, 0, top + lane.y + lane.height - 1, view.width, 1);
      paintLaneName(pane, lane, top);
    }
    pen.font = `600 ${FONT}`;
    for (const group of groups) {
      const y = top + group.y + GROUP_HEAD / 2;
      rectangle(colours.panel, 0, top + group.y, view.width, GROUP_HEAD);
      write(group.folded ? "▸" : "▾", colours.faint, 8, y);
      write(group.name, colours.text, 22, y, (group.folded ? view.margin : view.width) - 26);
    }
    pen.font = FONT;
  });
  clipped(view.margin, pane.top, wide, pane.height, () => {
    for (const group of groups.filter((group) => group.folded)) {
      group.summary ??= run.flattened(group.lanes.flatMap((lane) => lane.rows));
      for (const strip of group.summary) paintStrip(run, strip, top + group.y + 6, GROUP_HEAD - 12);
    }
    for (const lane of lanes) paintLane(pane, lane, top);
    paintOverlays(pane);
  });
  paintPaneHead(pane);
  paintScrollBar(pane);
}

function paint() {
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  [pen.font, pen.textBaseline] = [FONT, "middle"];
  rectangle(colours.paper, 0, 0, view.width, view.height);
  paintRuler();
  view.panes.forEach(paintPane);
  rectangle(colours.line, view.margin - 1, 0, 1, view.height);
  clipped(view.margin, 0, view.width - view.margin, view.height, paintGuides);
}

let paintIsDue = false;

function repaint() {
  if (paintIsDue) return;
  paintIsDue = true;
  requestAnimationFrame(() => {
    paintIsDue = false;
    if (view.width > view.margin) paint();
  });
}
