// Wires the controls, and opens the page on what matters most.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const usualPanelShare = () => (innerHeight < 760 ? 0.24 : 0.26);
let panelShare;

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  readColours();
}

function setPanelHeight(share) {
  panelShare = clamp(share, 0, 0.8);
  document.querySelector("footer").style.height = `${100 * panelShare}vh`;
}

function resize() {
  const { width, height } = canvas.parentElement.getBoundingClientRect();
  [view.width, view.height] = [Math.floor(width), Math.floor(height)];
  view.margin = Math.round(clamp(width / 7, 100, 210));
  canvas.width = view.width * devicePixelRatio;
  canvas.height = view.height * devicePixelRatio;
  [canvas.style.width, canvas.style.height] = [`${view.width}px`, `${view.height}px`];
  arrange();
  if (view.width > view.margin) paint(); // setting the size has cleared it
}

/** Gives the panel what the lanes do not need. If they need more, the driver's are folded. */
function shareHeight() {
  const spare = view.panes.reduce((sum, pane) => sum + pane.height - pane.content, 0) - ROW;
  if (spare < -ROW) return fold({ name: "Driver" }, true);
  setPanelHeight(clamp(panelShare + spare / innerHeight, panelShare, 0.55));
  resize();
}

function fillBanner() {
  const lines = DATA.partings.map((parting) => {
    const onclick = () => (showParting(parting), canvas.focus());
    const steps = parting.steps.flatMap(([time, text], at) => [
      element("span", { className: "badge" }, "AB"[at]),
      element(
        "span",
        { className: "step", title: text },
        time === null ? "never" : `${formatTime(time)}: ${text}`,
      ),
    ]);
    return element("p", {}, link(parting.title, onclick), ...steps);
  });
  if (RUNS.length > 1 && !lines.length)
    lines.push(element("p", {}, "The two timelines are the same."));
  for (const run of RUNS.filter((one) => one.dropped)) {
    const whose = RUNS.length > 1 ? `Timeline ${"AB"[RUNS.indexOf(run)]}` : "The timeline";
    const gone = `${formatNumber(run.dropped)} entries up to ${formatTime(run.start)} are gone`;
    lines.push(element("p", {}, `${whose} is bounded: ${gone}.`));
  }
  for (const run of RUNS.filter((one) => one.watchedUntil !== null).slice(0, 1)) {
    const when = run.watchedUntil ? ` after ${formatTime(run.watchedUntil)}` : "";
    const text = `Waits for asyncio's and anyio's own things are not shown${when}.`;
    lines.push(element("p", {}, `${text} A page from gpasim run --html has them all.`));
  }
  byId("banner").append(...lines);
  byId("banner").hidden = !lines.length;
}

/** A frame in a notebook may not use the clipboard, so the command is selected as well. */
async function copyCommand() {
  getSelection().selectAllChildren(byId("command"));
  const copying = navigator.clipboard?.writeText(byId("command").textContent) ?? Promise.reject();
  byId("copy").textContent = await copying.then(
    () => "Copied",
    () => "Press Ctrl+C",
  );
}

function fillOutput() {
  const parts = RUNS.flatMap((run) =>
    run.output.flatMap(([title, text]) => [
      element("h2", {}, title + (RUNS.length > 1 ? ` of ${titleOf(run)}` : "")),
      element("pre", {}, text),
    ]),
  );
  byId("output").append(...parts);
  byId("output-tab").hidden = !parts.length;
}

function listen() {
  byId("copy").onclick = copyCommand;
  byId("copy").onblur = () => (byId("copy").textContent = "Copy replay");
  byId("zoom-in").onclick = () => zoom(2);
  byId("zoom-out").onclick = () => zoom(1 / 2);
  byId("fit").onclick = showAll;
  byId("arrows").onclick = () => {
    byId("arrows").setAttribute("aria-pressed", (view.arrows = !view.arrows));
    repaint();
  };
  byId("theme").onclick = () => setTheme(document.documentElement.dataset.theme !== "dark");
  byId("keys").onclick = () => byId("help").showModal();
  byId("search").oninput = (event) => find(event.target.value);
  for (const tab of document.querySelectorAll("[role=tab]")) {
    tab.onclick = () => {
      showPanel(tab.getAttribute("aria-controls"));
      if (panelShare < 0.1) setPanelHeight(usualPanelShare());
    };
  }
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  document.onkeydown = pressKey;
  listenToPointer();
  new ResizeObserver(resize).observe(canvas.parentElement);
}

function start() {
  const run = RUNS[0];
  const failure = run.alarms.find((id) => run.kindOf(id) === "failure");
  setTheme(prefersDark.matches);
  setPanelHeight(usualPanelShare());
  fillBanner();
  fillEvents();
  fillResults();
  fillOutput();
  listen();
  select(null);
  showPanel(failure === undefined && run.tables.length ? "results" : "details");
  resize();
  shareHeight();
  if (DATA.partings.length) showParting(DATA.partings[0]);
  else showAll();
  if (failure !== undefined) {
    const row = run.rowOf(failure);
    const times = run.alarms.map((id) => run.startOf(id));
    const [from, to] = [times[0], run.stuck.length ? LAST : times.at(-1)];
    const room = (to - from) / 20;
    if (from < view.from || to > view.to)
      showTime(Math.min(view.from, from - room), Math.max(view.to, to + room));
    bringIntoView(run, row.lane, row, view.from, view.to);
    select({ run, id: failure });
  }
  if (window.top === window) canvas.focus(); // in a notebook, the cell keeps the keys
}

start();
