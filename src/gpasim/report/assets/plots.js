// Reads the intervals of a streamed counter. A reading is a run, a lane and an index into its plot.

/** Returns all the intervals of a plot in order of time, whichever capture they are from. */
function intervalsOf(plot) {
  if (!plot.intervals) {
    const all = plot.series.flatMap(({ edges, values }) =>
      values.map((value, at) => ({ start: edges[at], end: edges[at + 1], value })),
    );
    plot.intervals = all.sort((a, b) => a.start - b.start);
    plot.ends = all.map((interval) => interval.end);
  }
  return plot.intervals;
}

/** Returns the index of the interval that holds `time`, or else of the next or the last one. */
function intervalNear(plot, time) {
  const count = intervalsOf(plot).length;
  return Math.min(firstFrom(plot.ends, Math.floor(time) + 1), count - 1);
}

function intervalAt(plot, time) {
  const interval = intervalsOf(plot)[intervalNear(plot, time)];
  return interval && interval.start <= time && time < interval.end ? interval : null;
}

const intervalOf = ({ lane, at }) => intervalsOf(lane.plot)[at];
const plotValue = (plot, { value }) => `${formatAmount(value, plot.unit)} (modelled)`;

function intervalFacts(plot, interval) {
  const facts = [
    ["value", plotValue(plot, interval)],
    ["from", `${formatTime(interval.start)} to ${formatTime(interval.end)}`],
  ];
  return plot.merged > 1 ? [...facts, ["peak of", `${plot.merged} intervals`]] : facts;
}

const lossFact = ([start]) => ["truncated", `its memory was full at ${formatTime(start)}`];

function plotTooltip(plot, time) {
  const interval = intervalAt(plot, time);
  const loss = !interval && plot.losses.find(([start, end]) => start <= time && time <= end);
  if (loss) return [element("strong", {}, plot.name), factList([lossFact(loss)])];
  return interval && [element("strong", {}, plot.name), factList(intervalFacts(plot, interval))];
}

/** Selects an interval, and gives its value with those of the other counters at that time. */
function read(run, lane, at) {
  const [plot, count] = [lane.plot, intervalsOf(lane.plot).length];
  if (!count) return;
  select(null);
  view.measured = null;
  view.reading = { run, lane, at: clamp(at, 0, count - 1) };
  const interval = intervalOf(view.reading);
  bringIntoView(run, lane, lane, interval.start, interval.end);
  const place = ["interval", `${formatNumber(view.reading.at + 1)} of ${formatNumber(count)}`];
  const others = run.plots
    .map((other) => [other, intervalAt(other, interval.start)])
    .filter(([other, same]) => other !== plot && same)
    .map(([other, same]) => [other.name, plotValue(other, same)]);
  const losses = plot.losses.slice(0, 3).map(lossFact);
  const lists = [[...intervalFacts(plot, interval), place, ...losses], others].map(factList);
  byId("details").replaceChildren(
    element("h2", {}, element("span", { className: "badge" }, "counter"), plot.name),
    element("div", { className: "columns" }, ...lists),
  );
  showPanel("details");
}

function paintReading(pane) {
  if (view.reading?.run !== pane.run) return;
  const [{ start, end }, lane] = [intervalOf(view.reading), view.reading.lane];
  const [left, right] = [start, end].map((time) => clamp(xOf(time), 0, view.width + 9));
  [pen.strokeStyle, pen.lineWidth] = [colours.text, 2];
  const top = pane.top - pane.scroll + lane.y;
  if (lane.height) pen.strokeRect(left, top + 1, Math.max(2, right - left), lane.height - 2);
}
