// The mouse, the wheel and touch.

const REACH = 4;

/** Returns the pane, group, lane and item at a point, as far as there are any. */
function whatIsAt(x, y) {
  const pane = view.panes.findLast((one) => y >= one.top - PANE_HEAD);
  if (!pane) return {};
  const run = pane.run;
  const item = (id) => (id === undefined || x < view.margin ? null : { run, id });
  if (y < pane.top) {
    const near = (alarm) => Math.abs(alarm.x - x) < 9;
    return { pane, isHead: true, item: item(alarmsInView(run).find(near)?.id) };
  }
  if (pane.closed) return { pane };
  const inside = y - pane.top + pane.scroll;
  const group = run.groups.findLast((one) => one.y <= inside);
  if (group && inside < group.y + GROUP_HEAD) return { pane, group };
  const lane = group?.lanes.find((one) => inside < one.y + one.height);
  if (!lane || lane.plot) return { pane, lane };
  const share = clamp((inside - lane.y - GAP / 2) / (lane.height - GAP), 0, 0.9999999);
  if (isSqueezed(lane)) {
    const bands = bandsOf(run, lane);
    const [quiet, busy] = bands[Math.floor(share * bands.length)];
    return { pane, lane, item: item(spanAt(busy, x) ?? spanAt(quiet, x)) };
  }
  const row = lane.rows.findLast((one) => one.y <= inside) ?? lane.rows[0];
  return { pane, lane, item: item(flagAt(run, lane.isActor ? lane.rows[0] : row, x) ?? spanAt(run.stripOf(row), x)) };
}

function spanAt({ start, end, idAt }, x) {
  for (const reach of [0, REACH]) {
    const at = firstFrom(end, timeAt(x - reach));
    if (at < start.length && start[at] <= timeAt(x + reach)) return idAt(at);
  }
}

function flagAt(run, row, x) {
  const at = firstFrom(run.flags.time, timeAt(x - REACH), row.flagsFrom, row.flagsTo);
  if (at < row.flagsTo && run.flags.time[at] <= timeAt(x + REACH)) return ~at;
}

function pointOf(event) {
  const { left, top } = canvas.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

function hover(event) {
  const [x, y] = pointOf(event);
  const { group, lane, item } = whatIsAt(x, y);
  [view.hovered, view.pointerX] = [item, Math.round(x)];
  let parts = item && itemTooltip(item);
  if (lane && x < view.margin) parts = [element("strong", {}, lane.name)];
  else if (lane?.plot) parts = plotTooltip(lane.plot, timeAt(x));
  showTooltip(parts, event);
  const clickable = item || group || (lane && x < view.margin && isCrowded(lane));
  canvas.style.cursor = clickable ? "pointer" : "";
  repaint();
}

function unhover() {
  view.hovered = view.pointerX = null;
  showTooltip(null);
  repaint();
}

function click(x, y) {
  const { pane, isHead, group, lane, item } = whatIsAt(x, y);
  view.measured = null;
  if (isHead && x < view.margin) return togglePane(pane);
  if (group) return fold(group, !group.folded);
  if (lane && x < view.margin) return isCrowded(lane) && toggleLane(lane);
  if (lane?.plot) return read(pane.run, lane, intervalNear(lane.plot, timeAt(x)));
  select(item);
  if (item) showPanel("details");
}

let drag = null;

function dragTo(x, y) {
  drag.moved ||= Math.hypot(x - drag.x, y - drag.y) > 3;
  if (!drag.moved) return;
  unhover();
  const pane = drag.pane;
  if (drag.measures) {
    view.measured = [drag.time, timeAt(x)].sort((a, b) => a - b);
  } else if (pane && drag.x > view.width - 10) {
    scrollPane(pane, drag.scroll + ((y - drag.y) * pane.content) / pane.height - pane.scroll);
  } else {
    pan(drag.time - timeAt(x));
    if (pane) scrollPane(pane, drag.scroll + drag.y - y - pane.scroll);
  }
}

function listenToPointer() {
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    const [x, y] = pointOf(event);
    const { pane } = whatIsAt(x, y);
    drag = { x, y, pane, time: timeAt(x), scroll: pane?.scroll, measures: event.shiftKey || !pane };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => (drag ? dragTo(...pointOf(event)) : hover(event));
  canvas.onpointerup = (event) => {
    if (drag && !drag.moved) click(...pointOf(event));
    drag = null;
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = unhover;
  canvas.ondblclick = (event) => {
    const { item } = whatIsAt(...pointOf(event));
    if (item) focusOn(item);
  };
  canvas.addEventListener("wheel", turnWheel, { passive: false });

  const bar = byId("bar");
  bar.onpointerdown = (event) =>
    event.target.closest("button, input") || bar.setPointerCapture(event.pointerId);
  bar.onpointermove = (event) => {
    if (bar.hasPointerCapture(event.pointerId))
      setPanelHeight(1 - (event.clientY - 14) / innerHeight);
  };
}

function turnWheel(event) {
  const [x, y] = pointOf(event);
  const { pane } = whatIsAt(x, y);
  const [across, down] = [event.deltaX, event.deltaY].map((d) => d * (event.deltaMode ? 30 : 1));
  if (event.ctrlKey || event.metaKey || !pane) {
    zoom(2 ** (-clamp(down, -60, 60) / 100), timeAt(Math.max(x, view.margin)));
  } else if (event.shiftKey || Math.abs(across) > Math.abs(down)) {
    pan((across || down) / pixelsPerTick());
  } else {
    const before = pane.scroll;
    scrollPane(pane, down);
    if (pane.scroll === before) return; // a notebook around the page may scroll instead
  }
  event.preventDefault();
  hover(event);
}
