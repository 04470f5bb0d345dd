// Draws what lies around and over the lanes: the ruler, arrows, alarms and highlights.

const MOST_ARROWS = 80;
const RED_ARROWS = ["race", "cycle"];
const SIGNS = { failure: "✕", hazard: "!", fault: "F", timeout: "T", departure: "D" };

function paintRuler() {
  const least = Math.max(1, 96 / pixelsPerTick());
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * decade).find((size) => size >= least);
  rectangle(colours.panel, 0, 0, view.width, RULER);
  write("simulated time", colours.faint, 8, RULER / 2 + 2, view.margin - 12);
  for (let at = Math.ceil(Math.max(0, view.from) / step); at * step <= view.to; at++) {
    const x = Math.round(xOf(at * step));
    rectangle(colours.grid, x, RULER, 1, view.height);
    rectangle(colours.line, x, 8, 1, RULER - 8);
    const label = at ? formatTime(at * step) : "0";
    const fits = x + 4 + pen.measureText(label).width < view.width;
    if (fits) write(label, colours.faint, x + 4, RULER / 2 + 3);
  }
  const share = (time) => clamp((time - FIRST) / (LAST - FIRST), 0, 1) * (view.width - view.margin);
  const length = Math.max(4, share(view.to) - share(view.from));
  rectangle(colours.accent, Math.min(view.margin + share(view.from), view.width - 4), 0, length, 3);
}

function paintScrollBar({ top, height, content, scroll }) {
  if (content <= height) return;
  const length = Math.max(20, (height * height) / content);
  const y = top + (scroll / (content - height)) * (height - length);
  rectangle(colours.faint, view.width - 5, y, 4, length);
}

/**
 * Returns the alarms in view with their places: of each few pixels the gravest, and how many more
 * there are. A departure is never hidden by what it led to, but goes just before it.
 */
function alarmsInView(run) {
  const [times, shown] = [run.alarmTimes, []];
  const rank = (id) => ALARMS.indexOf(run.kindOf(id));
  const isDeparture = (id) => run.kindOf(id) === "departure";
  for (let at = firstFrom(times, view.from); at < times.length && times[at] <= view.to;) {
    const next = firstFrom(times, timeAt(xOf(times[at]) + 18), at + 1);
    const near = run.alarms.slice(at, next);
    const kinds = [near.filter(isDeparture), near.filter((id) => !isDeparture(id))];
    const marks = kinds
      .filter((ids) => ids.length)
      .map((ids) => {
        const id = ids.reduce((a, b) => (rank(b) < rank(a) ? b : a));
        return { id, more: ids.length - 1, x: xOf(run.startOf(id)) };
      });
    if (marks.length > 1) {
      marks[0].x = Math.max(view.margin + 8, marks[1].x - 17);
      marks[1].x = marks[0].x + 17;
    }
    shown.push(...marks);
    at = next;
  }
  return shown;
}

/** The strip above a pane never scrolls away. It has the run's outcome and its alarms. */
function paintPaneHead(pane) {
  const [run, top] = [pane.run, pane.top - PANE_HEAD];
  const y = top + PANE_HEAD / 2 + 0.5;
  if (RUNS.length > 1) {
    pen.globalAlpha = 0.14;
    rectangle(run.failed ? colours.failure : colours.good, 0, top, view.width, PANE_HEAD);
    pen.globalAlpha = 1;
  }
  rectangle(colours.line, 0, top, view.width, 1);
  pen.font = `600 ${FONT}`;
  const fold = RUNS.length > 1 ? (pane.closed ? "▸ " : "▾ ") : "";
  write(fold + titleOf(run), run.failed ? colours.failure : colours.faint, 8, y, view.margin - 12);
  pen.font = FONT;
  const alarms = alarmsInView(run);
  let free = view.margin;
  clipped(view.margin, top, view.width - view.margin, PANE_HEAD, () => {
    alarms.forEach(({ id, more, x }, at) => {
      const kind = run.kindOf(id);
      const after = (alarms[at + 1]?.x ?? view.width) - x - 24;
      const before = x - free - 22;
      rectangle(colours[kind], x - 8, y - 7.5, 16, 16);
      pen.textAlign = "center";
      write(kind === "departure" && more ? `${more + 1}` : SIGNS[kind], colours.paper, x, y + 1);
      const leftward = before > after;
      pen.textAlign = leftward ? "right" : "left";
      const room = Math.min(leftward ? before : at + 1 < alarms.length ? after * 0.6 : after, 620);
      const label = (more ? `(+${more}) ` : "") + run.wholeLabelOf(id);
      const used =
        room > 40 ? write(label, colours[kind], x + (leftward ? -13 : 13), y + 1, room) : 0;
      free = x + 8 + (leftward ? 0 : used + 5);
    });
  });
}

function titleOf(run) {
  if (RUNS.length === 1)
    return run.failed
      ? "What went wrong"
      : run.alarms.some((id) => run.kindOf(id) !== "departure")
        ? "Faults and hazards"
        : "No fault or hazard";
  return `Run ${"AB"[RUNS.indexOf(run)]} (${run.failed ? "failed" : "passed"})`;
}

/** Calls `paint` with the box of each item in view, at most once for each few pixels of a row. */
function eachBox(pane, ids, paint) {
  const run = pane.run;
  const [slack, drawn] = [2 / pixelsPerTick(), new Map()];
  for (const id of ids) {
    const end = run.endOf(id);
    if (end < view.from || run.startOf(id) > view.to) continue;
    const y = Math.floor(run.rowOf(id).y / 3);
    if (Math.abs(end - drawn.get(y)) < slack || Math.abs(3 * y - pane.scroll) > pane.height + ROW)
      continue;
    drawn.set(y, end);
    paint(visibleBox({ run, id }), id);
  }
}

function visibleBox(item) {
  const box = boxOf(item);
  const spread = item.id < 0 ? 6 : 0;
  const left = Math.max(box.left - spread, view.margin - 9);
  const width = Math.max(2, Math.min(box.right + spread, view.width + 9) - left);
  const height = Math.max(2 + 2 * spread, box.height - 1);
  return [left, box.top + (spread && (box.height - height) / 2), width, height];
}

function paintOverlays(pane) {
  const run = pane.run;
  for (const { time } of DATA.partings) {
    rectangle(colours.accent, Math.round(xOf(time)) - 1, pane.top, 2, pane.height);
  }
  eachBox(pane, run.troubles, (box) => box[2] < 4 && rectangle(colours.bad, ...box));
  if (search.text) paintMatches(pane);
  const isInView = (id) => run.startOf(id) >= view.from && run.startOf(id) <= view.to;
  const few = run.alarms.length <= 2 * MOST_DEPARTURES;
  const alarms = few ? run.alarms.filter(isInView) : alarmsInView(run).map(({ id }) => id);
  for (const id of alarms) {
    const [box, colour] = [boxOf({ run, id }), colours[run.kindOf(id)]];
    if (alarms.length <= 12) dashedLine(colour, box.left, pane.top, pane.top + pane.height);
    diamond(colour, box.left, box.top + box.height / 2, 5);
  }
  if (view.arrows) paintArrows(pane);
  paintReading(pane);
  const others = view.selected?.run === run ? otherStretchesOf(view.selected) : [];
  for (const [item, width] of [
    [view.hovered, 1],
    ...others.map((id) => [{ run, id }, 2]),
    [view.selected, 2],
  ]) {
    if (item?.run !== run) continue;
    [pen.strokeStyle, pen.lineWidth] = [colours.text, width];
    pen.strokeRect(...visibleBox(item));
  }
}

function paintMatches(pane) {
  pen.globalAlpha = 0.6;
  rectangle(colours.paper, view.margin, pane.top, view.width, pane.height);
  pen.globalAlpha = 1;
  for (const { run, lane } of search.lanes.filter(({ run }) => run === pane.run)) {
    const top = pane.top - pane.scroll;
    if (lane.height) paintLane(paneOf(run), lane, top);
  }
  eachBox(pane, pane.run.matches, ([x, y, width, height], id) => {
    if (id < 0) return diamond(colours.match, x + 6, y + height / 2, 5);
    if (width < 6) return rectangle(colours.match, x, y, width + 1, height);
    paintSpan(pane.run, id, x, x + width - 1, y, height);
    rectangle(colours.match, x, y + height - 2, width - 1, 2);
  });
}

/** A thicket of arrows says nothing, so past a limit only red ones and the selection's are drawn. */
function paintArrows(pane) {
  const run = pane.run;
  const { time, source, target } = run.arrows;
  const chosen = [view.selected, view.hovered].filter((item) => item?.run === run).map((i) => i.id);
  const [plain, strong] = [[], []];
  for (let at = 0; at < time.length && time[at] <= view.to; at++) {
    const arrival = run.arrows.arrival[at];
    if (Math.max(arrival, time[at]) < view.from) continue;
    const isChosen = chosen.includes(source[at]) || chosen.includes(target[at]);
    const list = isChosen || RED_ARROWS.includes(run.kindOfArrow(at)) ? strong : plain;
    if (list.length <= MOST_ARROWS && (list === strong || arrival <= view.to)) list.push(at);
  }
  pen.globalAlpha = search.text ? 0.25 : 0.7;
  if (plain.length <= MOST_ARROWS) for (const at of plain) paintArrow(run, at, 1);
  else
    write(
      "Zoom in to see arrows",
      colours.faint,
      view.width - 140,
      pane.top - pane.scroll + GROUP_HEAD / 2,
    );
  pen.globalAlpha = 1;
  if (strong.length <= MOST_ARROWS) for (const at of strong) paintArrow(run, at, 1.8);
}

function paintArrow(run, at, width) {
  const [from, to] = ["source", "target"].map((end) => boxOf({ run, id: run.arrows[end][at] }));
  const far = (x) => clamp(x, -view.width, 2 * view.width);
  const kind = run.kindOfArrow(at);
  const x0 = far(xOf(run.arrows.time[at]));
  const x1 = far(xOf(run.arrows.arrival[at])) + (ARROWS_TO_ENDS.includes(kind) ? -2 : 2);
  const down = to.top >= from.top ? 1 : -1;
  const leaves = to.top > from.top ? 1 : -1; // within one row, it hops over the top
  // From a task's life it leaves below the task's waits, so that it does not strike out their words.
  const below = leaves > 0 && from.height === LIFE ? ROW : 0;
  const y0 = from.top + from.height / 2 + leaves * Math.max(0, from.height / 2 - 2) + below;
  const y1 = to.top + to.height / 2 - (down * to.height) / 2;
  const bend = Math.max(12, Math.abs(y1 - y0) / 2);
  const isRed = RED_ARROWS.includes(kind);
  const colour = isRed ? colours.failure : (colours[kind] ?? colours.fence);
  [pen.strokeStyle, pen.fillStyle, pen.lineWidth] = [colour, colour, width];
  pen.setLineDash(isRed ? [5, 3] : []);
  pen.beginPath();
  pen.moveTo(x0, y0);
  pen.bezierCurveTo(x0, y0 + leaves * bend, x1, y1 - down * bend, x1, y1 - 3 * down);
  pen.stroke();
  pen.setLineDash([]);
  pen.beginPath();
  pen.arc(x0, y0, 2, 0, 2 * Math.PI);
  pen.moveTo(x1, y1 + 2 * down);
  pen.lineTo(x1 - 3.5, y1 - 5 * down);
  pen.lineTo(x1 + 3.5, y1 - 5 * down);
  pen.fill();
}

function dashedLine(colour, x, top, bottom) {
  pen.fillStyle = colour;
  for (let y = top; y < bottom; y += 7) pen.fillRect(Math.round(x), y, 1, 4);
}

function tag(text, colour, x) {
  const width = pen.measureText(text).width + 10;
  const left = clamp(x - width / 2, view.margin, view.width - width);
  rectangle(colour, left, 7, width, RULER - 9);
  write(text, colours.paper, left + 5, RULER / 2 + 3);
}

/** Draws what runs across all panes: where the runs part, a measurement, and the pointer. */
function paintGuides() {
  let free = -Infinity;
  for (const { time, title } of DATA.partings) {
    if (time < view.from || time > view.to || xOf(time) < free) continue;
    tag(title, colours.accent, xOf(time));
    free = Math.max(xOf(time), view.margin + 45) + 100;
  }
  if (view.measured) {
    const [left, right] = view.measured.map((time) => clamp(xOf(time), 0, view.width));
    pen.globalAlpha = 0.14;
    rectangle(colours.accent, left, 0, right - left, view.height);
    pen.globalAlpha = 1;
    tag(formatTime(view.measured[1] - view.measured[0]), colours.accent, (left + right) / 2);
  } else if (view.pointerX > view.margin && timeAt(view.pointerX) >= 0) {
    rectangle(colours.line, view.pointerX, RULER, 1, view.height);
    tag(formatTime(timeAt(view.pointerX)), colours.faint, view.pointerX);
  }
}
