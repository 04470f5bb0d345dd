// What is in view: the stretch of time, each run's pane, and where its rows are.

const [ROOMY, TIGHT] = [
  [28, 24, 22, 18, 7, 44, 4],
  [24, 22, 17, 16, 5, 34, 2],
];
let [RULER, PANE_HEAD, GROUP_HEAD, ROW, LIFE, PLOT, GAP] = ROOMY;
const [CROWD, CROWD_HEIGHT, MOST_BANDS] = [10, 96, 32];
const NARROWEST = 10;

const canvas = byId("chart");
const FIRST = Math.min(...RUNS.map((run) => run.start));
// A hang often begins at a run's last instant, so its waits get room beyond that.
const reachOf = (run) => run.end + (run.stuck.length ? Math.ceil((run.end - FIRST) / 2) : 0);
const LAST = Math.max(FIRST + 100, ...RUNS.map(reachOf));
for (const run of RUNS) run.prolong(LAST);

const view = {
  width: 0,
  height: 0,
  margin: 170,
  from: FIRST,
  to: LAST,
  panes: RUNS.map((run) => ({ run, top: 0, height: 0, content: 0, scroll: 0 })),
  selected: null, // a run and an id, as is `hovered`
  hovered: null,
  reading: null, // an interval of a plot, which is selected in place of an item
  measured: null, // two times
  pointerX: null,
  arrows: true,
};

const pixelsPerTick = () => (view.width - view.margin) / (view.to - view.from);
const xOf = (time) => view.margin + (time - view.from) * pixelsPerTick();
const timeAt = (x) => view.from + (x - view.margin) / pixelsPerTick();
const paneOf = (run) => view.panes[RUNS.indexOf(run)];
const isCrowded = (lane) => lane.rows.length > CROWD;
const isSqueezed = (lane) => isCrowded(lane) && !lane.open;

/** Shows a stretch of time, moved and cut to stay within the run and a small border. */
function showTime(from, to) {
  const border = (LAST - FIRST) / 60;
  const length = clamp(to - from, Math.max(NARROWEST, LAST / 2 ** 44), LAST - FIRST + 2 * border);
  view.from = clamp((from + to - length) / 2, FIRST - border, LAST + border - length);
  view.to = view.from + length;
  const [start, end] = [Math.max(view.from, FIRST), Math.min(view.to, LAST)].map(formatTime);
  byId("range").value = `${start} – ${end}`;
  repaint();
}

const showAll = () => showTime(FIRST - (LAST - FIRST), LAST + (LAST - FIRST));

function showAround(from, to) {
  const room = (to - from) / 4 || Math.min(view.to - view.from, LAST - FIRST) / 10;
  showTime(from - room, to + room);
}

/** Returns when the selected item or interval starts and ends. */
function selectedTimes() {
  if (view.reading) return [intervalOf(view.reading).start, intervalOf(view.reading).end];
  return view.selected && timesOf(view.selected);
}

/** Returns when an item starts and ends. A sample does so with its first and its last stretch. */
function timesOf({ run, id }) {
  const ids = [id, ...otherStretchesOf({ run, id })];
  return [Math.min(...ids.map((at) => run.startOf(at))), Math.max(...ids.map((at) => run.endOf(at)))];
}

/** Zooms by `factor` about a time: by default, the selection's if it is in view. */
function zoom(factor, about) {
  if (about === undefined) {
    const [start, end] = selectedTimes() ?? [];
    const middle = (start + end) / 2;
    about = middle >= view.from && middle <= view.to ? middle : (view.from + view.to) / 2;
  }
  factor = Math.min(factor, (view.to - view.from) / NARROWEST);
  showTime(about - (about - view.from) / factor, about + (view.to - about) / factor);
}

const pan = (ticks) => showTime(view.from + ticks, view.to + ticks);

/** Two runs scroll together, so that like stays opposite like. */
function scrollPane(pane, pixels) {
  const wanted = pane.scroll + pixels;
  for (const one of pixels ? view.panes : [pane]) {
    one.scroll = clamp(wanted, 0, Math.max(0, one.content - one.height));
  }
  repaint();
}

/** Gives each group, lane and row its place, and shares the height among the panes. */
function arrange() {
  [RULER, PANE_HEAD, GROUP_HEAD, ROW, LIFE, PLOT, GAP] = innerHeight < 600 + 160 * RUNS.length ? TIGHT : ROOMY;
  for (const pane of view.panes) pane.content = pane.closed ? 0 : arrangeRun(pane.run);
  let [top, left] = [RULER, view.height - RULER - PANE_HEAD * RUNS.length];
  view.panes.forEach((pane, at) => {
    const other = view.panes[at + 1];
    const share = other ? Math.min(pane.content, Math.max(left / 2, left - other.content)) : left;
    pane.top = top + PANE_HEAD;
    pane.height = pane.closed ? 0 : Math.max(0, Math.floor(share));
    top = pane.top + pane.height;
    left -= pane.height;
    scrollPane(pane, 0);
  });
}

function arrangeRun(run) {
  let y = 0;
  for (const group of run.groups) {
    group.y = y;
    y += GROUP_HEAD;
    for (const lane of group.lanes) {
      const height = isSqueezed(lane) ? CROWD_HEIGHT / lane.rows.length : ROW;
      let used = lane.plot ? PLOT : 0;
      lane.rows.forEach((row, at) => {
        // A task's waits say more than its life, which is only a line above them.
        const own = lane.isActor && lane.rows.length > 1 && !at ? LIFE : height;
        row.y = group.folded ? group.y + 4 : y + GAP / 2 + used;
        row.height = group.folded ? GROUP_HEAD - 8 : own;
        used += own;
      });
      lane.y = y;
      lane.height = group.folded ? 0 : used + GAP;
      y += lane.height;
    }
  }
  return y;
}

/** Returns the strips that stand for a squeezed lane, a few rows to each band. */
function bandsOf(run, lane) {
  const [count, rows] = [Math.min(MOST_BANDS, lane.rows.length), lane.rows];
  const edge = (band) => Math.ceil((band * rows.length) / count);
  lane.bands ??= Array.from({ length: count }, (_, band) =>
    run.flattened(rows.slice(edge(band), edge(band + 1))),
  );
  return lane.bands;
}

/** Returns an item's rectangle on the canvas. */
function boxOf({ run, id }) {
  const [pane, row] = [paneOf(run), run.rowOf(id)];
  const [left, right] = [xOf(run.startOf(id)), xOf(run.endOf(id))];
  return { left, right, top: pane.top + row.y - pane.scroll, height: row.height };
}

/** The newest of a selection and a measured range is the one that counts. */
function select(item) {
  [view.selected, view.reading] = [item, null];
  if (item) view.measured = null;
  showDetails(item);
  repaint();
}

/** Moves the view no more than it takes to see a row of `lane` between two times. */
function bringIntoView(run, lane, row, start, end) {
  const pane = paneOf(run);
  if (pane.closed) togglePane(pane);
  if (lane.group.folded) fold(lane.group, false);
  const above = row.y - GROUP_HEAD - GAP - pane.scroll;
  const below = row.y + row.height + GAP - pane.scroll - pane.height;
  scrollPane(pane, above < 0 ? above : Math.max(0, below));
  if (end < view.from || start > view.to) pan(start - (2 * view.from + view.to) / 3);
}

function reveal(item) {
  const { run, id } = item;
  const row = run.rowOf(id);
  bringIntoView(run, row.lane, row, run.startOf(id), run.endOf(id));
  select(item);
}

/** Selects an item that the keys have led to, as a click on it would. */
function pick(item) {
  reveal(item);
  showPanel("details");
}

/** Follows a link to an item. Its lane is opened, unless that would take pages. */
function goTo(item) {
  const { lane } = item.run.rowOf(item.id);
  if (isSqueezed(lane) && lane.rows.length <= 2 * MOST_BANDS) toggleLane(lane);
  pick(item);
  canvas.focus();
}

function focusOn(item) {
  reveal(item);
  showAround(...timesOf(item));
}

/** Folds or unfolds a group, in both runs, so that they stay alike. */
function fold({ name }, folded) {
  for (const group of RUNS.flatMap((run) => run.groups)) {
    if (group.name === name) group.folded = folded;
  }
  arrange();
}

/** Hides or shows one of two runs. One of them always stays. */
function togglePane(pane) {
  if (RUNS.length === 1) return;
  for (const one of view.panes) one.closed = one === pane && !one.closed;
  arrange();
}

function toggleLane(lane) {
  lane.open = !lane.open;
  arrange();
}

/** Zooms to a point where two runs part, and to the next few dozen spans that follow from it. */
function showParting({ time, steps }) {
  const starts = RUNS[0].spans.start.filter((start) => start > time).sort();
  const until = Math.max(starts[40] ?? LAST, ...steps.map(([ticks]) => ticks ?? time));
  const room = (until - time || (LAST - FIRST) / 2) / 5;
  showTime(Math.max(time - room, FIRST - room / 3), until + room / 3);
}
