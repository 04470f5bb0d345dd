// The keys. The Help dialog in page.html lists them.

/** Selects the item or the interval `step` places along the selection's row or plot. */
function moveAlong(step) {
  if (view.reading) return read(view.reading.run, view.reading.lane, view.reading.at + step);
  if (!view.selected) return moveAcross(1);
  const { run, id } = view.selected;
  const items = run.itemsOf(run.rowOf(id));
  pick({ run, id: items[clamp(items.indexOf(id) + step, 0, items.length - 1)] });
}

/** Selects what is nearest in the row or the plot above or below, going on into the other run. */
function moveAcross(step) {
  const rows = RUNS.flatMap((run) =>
    run.groups
      .flatMap((group) => group.lanes.flatMap((lane) => (lane.plot ? [lane] : lane.rows)))
      .map((row) => ({ run, row })),
  );
  const [item, reading] = [view.selected, view.reading];
  const here = reading?.lane ?? item?.run.rowOf(item.id);
  const next = rows[here ? rows.findIndex(({ row }) => row === here) + step : 0];
  if (!next) return;
  const { run, row } = next;
  const start = reading ? intervalOf(reading).start : item?.run.startOf(item.id);
  const time = Math.max(start ?? view.from, view.from);
  if (row.plot) return read(run, row, intervalNear(row.plot, time));
  // Of two neighbours that touch at this time, the one that starts there is the nearer.
  const distance = (id) => Math.max(run.startOf(id) - time, time - run.endOf(id) + 0.5, 0);
  pick({ run, id: run.itemsOf(row).reduce((a, b) => (distance(b) < distance(a) ? b : a)) });
}

function followArrow(here, there) {
  if (!view.selected) return;
  const { run, id } = view.selected;
  const arrow = run.arrowsAt(here, id).at(here === "target" ? -1 : 0);
  if (arrow !== undefined) pick({ run, id: run.arrows[there][arrow] });
}

function nextAlarm(step) {
  const alarms = RUNS.flatMap((run) => run.alarms.map((id) => ({ run, id })));
  const at = alarms.findIndex(
    ({ run, id }) => run === view.selected?.run && id === view.selected.id,
  );
  if (alarms.length) reveal(alarms.at((Math.max(at, step < 0 ? 0 : -1) + step) % alarms.length));
  showPanel("details");
}

function foldAll() {
  const groups = RUNS.flatMap((run) => run.groups);
  const folded = !groups.every((group) => group.folded);
  for (const group of groups) group.folded = folded;
  arrange();
}

function focusSelection() {
  if (view.measured) showAround(...view.measured);
  else if (view.reading) showAround(...selectedTimes());
  else if (view.selected) focusOn(view.selected);
}

function clearAll() {
  view.measured = null;
  clearSearch();
  select(null);
}

let partingsShown = 1;
const selectedLane = () => view.reading?.lane ?? view.selected?.run.rowOf(view.selected.id).lane;
const pointedTime = () => (view.pointerX > view.margin ? timeAt(view.pointerX) : undefined);

function scrollPanes(pages) {
  const longest = view.panes.reduce((a, b) =>
    b.content - b.height > a.content - a.height ? b : a,
  );
  scrollPane(longest, pages * longest.height);
}

// Each gets 1, or -1 with Shift.
const SHORTCUTS = {
  w: () => zoom(1.5, pointedTime()),
  s: () => zoom(1 / 1.5, pointedTime()),
  "+": () => zoom(1.5),
  "=": () => zoom(1.5),
  "-": () => zoom(1 / 1.5),
  a: () => pan((view.from - view.to) / 8),
  d: () => pan((view.to - view.from) / 8),
  0: showAll,
  f: focusSelection,
  "[": () => followArrow("target", "source"),
  "]": () => followArrow("source", "target"),
  e: nextAlarm,
  n: nextMatch,
  p: () =>
    DATA.partings.length && showParting(DATA.partings[partingsShown++ % DATA.partings.length]),
  c: (step) => {
    const group = selectedLane()?.group;
    if (step < 0 || !group) foldAll();
    else fold(group, !group.folded);
  },
  v: () => togglePane(view.panes.at(-1)),
  x: () => view.selected && (toggleLane(selectedLane()), reveal(view.selected)),
  1: () => showPanel("details"),
  2: () => showPanel("events"),
  3: () => showPanel("results"),
  4: () => byId("output-tab").hidden || showPanel("output"),
  b: () => setPanelHeight(panelShare > 0.5 ? 0 : panelShare > 0.1 ? 0.7 : usualPanelShare()),
  r: () => byId("arrows").click(),
  t: () => byId("theme").click(),
  "/": () => (byId("search").focus(), byId("search").select()),
  "?": () => byId("help").showModal(),
  escape: () => (clearAll(), canvas.focus()),
};

// In the panels, these keys scroll as usual.
const MOVES = {
  arrowleft: (shift) => moveAlong(shift < 0 ? -10 : -1),
  arrowright: (shift) => moveAlong(shift < 0 ? 10 : 1),
  arrowup: () => moveAcross(-1),
  arrowdown: () => moveAcross(1),
  home: () => moveAlong(-Infinity),
  end: () => moveAlong(Infinity),
  pageup: () => scrollPanes(-0.8),
  pagedown: () => scrollPanes(0.8),
};

/** Goes `step` tabs along from the one that has the focus, and round. */
function moveAmongTabs(step) {
  const tabs = [...document.querySelectorAll("[role=tab]:not([hidden])")];
  const next = tabs.at((tabs.indexOf(document.activeElement) + step) % tabs.length);
  next.focus();
  next.click();
}

const TAB_MOVES = { arrowleft: () => moveAmongTabs(-1), arrowright: () => moveAmongTabs(1) };

function pressKey(event) {
  // On many keyboards the brackets take AltGr, which some systems report as Ctrl and Alt.
  const modified = event.ctrlKey || event.metaKey || (event.altKey && !"[]".includes(event.key));
  if ((modified && !event.getModifierState("AltGraph")) || byId("help").open) return;
  const key = event.key.toLowerCase();
  let action = SHORTCUTS[key] ?? (event.target.closest("section") ? null : MOVES[key]);
  if (event.target.matches("[role=tab]")) action = TAB_MOVES[key] ?? action;
  if (event.target === canvas && key === "enter") action = nextMatch;
  if (event.target === byId("search") && key !== "escape") {
    action = key === "enter" && !event.isComposing && ((step) => (nextMatch(step), canvas.focus()));
  }
  if (!action) return;
  event.preventDefault();
  showTooltip(null);
  action(event.shiftKey ? -1 : 1);
}
