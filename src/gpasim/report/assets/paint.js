// Draws the lanes. The cost of a frame follows the pixels in view, not the spans in the run:
// spans too narrow to tell apart are skipped by binary search and drawn as one block.

const pen = canvas.getContext("2d", { alpha: false });
const FONT = '11px system-ui, "Segoe UI", "Liberation Sans", sans-serif';
const KIND_HUES = {
  program: 255,
  task: 255,
  thread: 225,
  sample: 190,
  capture: 210,
  pass: 295,
  session: 335,
  context: 270,
  clock: 230,
  event: 165,
  trace: 80,
  "trace on device": 80,
};
const NAMED_KINDS = ["submission", "list", "command"];
const NAME_HUES = [240, 150, 70, 300, 195, 120, 340, 270, 50, 95, 215, 170];
const colours = {};

function readColours() {
  const style = getComputedStyle(document.documentElement);
  const names =
    "paper panel line grid text faint accent good idle wait bad mark hazard fault timeout";
  for (const name of `${names} failure departure wake submit fence match shade on-span`.split(" ")) {
    colours[name] = style.getPropertyValue(`--${name}`).trim();
  }
  colours.hues = Array.from({ length: 360 }, (_, hue) => `oklch(${colours.shade} ${hue})`);
  repaint();
}

// Names take the hues in turn, so that neighbours differ. Both runs agree on them.
const huesByName = new Map();

function hueOf(name) {
  if (!huesByName.has(name)) huesByName.set(name, NAME_HUES[huesByName.size % NAME_HUES.length]);
  return huesByName.get(name);
}

/** A crowd has one colour for its kind, because those of names would flicker as it moves. */
function fillOf(run, id, crowd) {
  const tone = run.toneOf(id);
  if (tone !== BUSY) return [colours.idle, colours.wait, null, colours.bad][tone];
  const kind = run.kindOf(id);
  if (!NAMED_KINDS.includes(kind)) return colours.hues[KIND_HUES[kind] ?? hueOf(kind)];
  return colours.hues[crowd ? 160 : hueOf(run.nameOf(id))];
}

const inkOf = (tone) => [colours.faint, colours.text, colours["on-span"], "#fff"][tone];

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
  const pixel = (time) =>
    clamp(view.margin + (time - zero) * scale, view.margin - 9, view.width + 9);
  let block = null;
  let at = firstFrom(end, view.from);
  const flush = () => {
    if (!block) return;
    const { fill, left, right, first, tone } = block;
    rectangle(fill, left, top, right - left, height);
    if (right - left > 110 && height > 12) {
      const text = `${formatNumber(at - first)} spans`;
      write(text, inkOf(tone), Math.max(left, view.margin) + 4, top + height / 2 + 0.5);
    }
    block = null;
  };
  while (at < start.length && start[at] <= view.to) {
    const [id, left, right] = [idAt(at), Math.round(pixel(start[at])), Math.round(pixel(end[at]))];
    if ((end[at] - start[at]) * scale >= 3) {
      flush();
      paintSpan(run, id, left, height > 4 ? right - 1 : right, top, height);
      at++;
      continue;
    }
    const [reach, tone] = [Math.max(right, left + 1), run.toneOf(id)];
    if (block && left <= block.right) {
      if (tone >= block.tone && tone < BAD && end[at] > start[at]) {
        [block.fill, block.tone] = [fillOf(run, id, true), tone];
      }
      block.right = Math.max(block.right, reach);
    } else {
      flush();
      // A span of no length lends its colour to a block only until a longer one joins it.
      const weight = end[at] > start[at] && tone < BAD ? tone : IDLE;
      block = { left, right: reach, first: at, fill: fillOf(run, id, false), tone: weight };
    }
    at = firstFrom(end, zero + (reach - view.margin) / scale, at + 1);
  }
  flush();
}

function paintSpan(run, id, left, right, top, height) {
  rectangle(fillOf(run, id, false), left, top, right - left, height);
  const cut = run.isUnfinished(id) && right - left > 8;
  if (cut) rectangle(run.failed ? colours.bad : colours.faint, right - 3, top, 3, height);
  if (run.isEndless(id)) paintOpenEnd(right, top, height);
  const from = Math.max(left, view.margin) + 4;
  const room = Math.min(right, view.width) - from - (cut ? 5 : 2);
  if (room > 22 && height > 12) {
    write(run.labelOf(id), inkOf(run.toneOf(id)), from, top + height / 2 + 0.5, room);
  }
}

/** Ends a span in a point, to show that it goes on. */
function paintOpenEnd(right, top, height) {
  pen.beginPath();
  pen.moveTo(right - 7, top);
  pen.lineTo(right, top + height / 2);
  pen.lineTo(right - 7, top + height);
  pen.lineTo(right + 1, top + height);
  pen.lineTo(right + 1, top);
  pen.fillStyle = colours.paper;
  pen.fill();
}

function paintFlags(run, row, top) {
  const times = run.flags.time;
  const y = top + row.y + row.height / 2;
  let at = firstFrom(times, view.from, row.flagsFrom, row.flagsTo);
  const crowded = firstFrom(times, view.to, at, row.flagsTo) - at > view.width / 16;
  while (at < row.flagsTo && times[at] <= view.to) {
    const [x, colour] = [xOf(times[at]), colourOfFlag(run.kindOf(~at))];
    const next = firstFrom(times, timeAt(x + (crowded ? 3 : 6)), at + 1, row.flagsTo);
    if (crowded) rectangle(colour, Math.round(x), y + 3, 1, 5);
    else diamond(colour, x, y, 4);
    if (row.from === row.to) {
      const room = (next < row.flagsTo ? Math.min(xOf(times[next]), view.width) : view.width) - x;
      const more = next - at > 1 ? ` +${next - at - 1}` : "";
      if (room > 50) write(run.labelOf(~at) + more, colours.faint, x + 8, y + 0.5, room - 16);
    }
    at = next;
  }
}

function colourOfFlag(kind) {
  const like = { signal: "fence", step: "hazard", access: "failure" }[kind] ?? "mark";
  return colours[ALARMS.includes(kind) ? kind : like];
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

/** Each pixel shows the highest value of the intervals that start in it. */
function paintPlot(plot, top) {
  const bottom = top + PLOT + GAP / 2;
  const [fill, edge] = [new Path2D(), new Path2D()];
  for (const { edges, values } of plot.series) {
    let at = firstFrom(edges, view.from, 1) - 1;
    let left = Math.max(view.margin, xOf(edges[at]));
    let drawn = false;
    while (at < values.length && left < view.width) {
      const next = firstFrom(edges, timeAt(left + 1), at + 1, values.length);
      let peak = 0;
      for (; at < next; at++) if (values[at] > peak) peak = values[at];
      const right = clamp(xOf(edges[at]), left + 1, view.width);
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
  for (const loss of plot.losses) paintLoss(loss, top + GAP / 2);
}

/** Marks where a stream ran out of memory, which would otherwise look like an idle GPU. */
function paintLoss(loss, top) {
  const [left, right] = loss.map((time) => clamp(xOf(time), view.margin - 9, view.width + 9));
  rectangle(colours.wait, left, top, right - left, PLOT);
  rectangle(colours.hazard, left - 1, top, 3, PLOT);
  const from = Math.max(left, view.margin) + 6;
  write("truncated: no data", colours.hazard, from, top + PLOT / 2, Math.max(0, right - from));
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
  const rows = lane.rows.slice(first, first + Math.ceil(pane.height / ROW) + 2);
  for (const row of rows) {
    paintStrip(run, run.stripOf(row), top + row.y, row.height - 1);
  }
  for (const row of rows) paintFlags(run, row, top);
}

function paintLaneName(pane, lane, top) {
  const room = view.margin - 30;
  const last = top + lane.y + lane.height - ROW - GAP;
  const y = (lane.isActor ? last : clamp(pane.top, top + lane.y, last)) + (ROW + GAP) / 2;
  write(lane.name, colours.text, 22, y, room);
  if (lane.isActor) return;
  const notes = [...lane.levels];
  if (lane.plot) {
    const peak = `peak ${formatAmount(lane.plot.top, lane.plot.unit)}`;
    notes.push(lane.plot.losses.length ? `truncated, ${peak}` : peak);
  }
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
  const inView = (y, height) =>
    height > 0 && y + height > pane.scroll && y < pane.scroll + pane.height;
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
      for (const strip of group.summary) paintStrip(run, strip, top + group.y + 4, GROUP_HEAD - 8);
    }
    for (const lane of lanes) paintLane(pane, lane, top);
    if (!pane.closed) paintOverlays(pane);
  });
  paintPaneHead(pane);
  paintScrollBar(pane);
}

function paint() {
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  [pen.font, pen.textBaseline] = [FONT, "middle"];
  rectangle(colours.paper, 0, 0, view.width, view.height);
  paintRuler();
  rectangle(colours.line, view.margin - 1, 0, 1, view.height);
  view.panes.forEach(paintPane);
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
