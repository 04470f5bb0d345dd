// Wires the controls, and opens the page on what matters most.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let panelShare = 0.26;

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

function fillBanner() {
  const lines = DATA.partings.map((parting) => {
    const onclick = () => (showParting(parting), canvas.focus());
    const link = element("button", { className: "link", onclick }, parting.title);
    const steps = parting.steps.flatMap(([time, text], at) => [
      element("span", { className: "badge" }, "AB"[at]),
      element(
        "span",
        { className: "step", title: text },
        `${time === null ? "never" : formatTime(time)}: ${text}`,
      ),
    ]);
    return element("p", {}, link, ...steps);
  });
  if (RUNS.length > 1 && !lines.length)
    lines.push(element("p", {}, "The two timelines are the same."));
  for (const run of RUNS.filter((one) => one.dropped)) {
    const whose = RUNS.length > 1 ? `Timeline ${"AB"[RUNS.indexOf(run)]}` : "The timeline";
    const gone = `${formatNumber(run.dropped)} entries up to ${formatTime(run.start)} are gone`;
    lines.push(element("p", {}, `${whose} is bounded: ${gone}.`));
  }
  byId("banner").append(...lines);
  byId("banner").hidden = !lines.length;
}

function listen() {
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
      if (panelShare < 0.1) setPanelHeight(0.26);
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
  fillBanner();
  fillEvents();
  fillResults();
  listen();
  select(failure === undefined ? null : { run, id: failure });
  showPanel(failure === undefined && run.tables.length ? "results" : "details");
  resize();
  if (DATA.partings.length) showParting(DATA.partings[0]);
  else showAll();
  if (window.top === window) canvas.focus(); // in a notebook, the cell keeps the keys
}

start();
