// The Results and Events panels: sortable tables that put only their first rows in the document.

const PAGE_OF_CELLS = 3000;
const collator = new Intl.Collator("en", { numeric: true });
const BASES = {
  measured: "Measured numbers are those of your capture, from the card that it was taken on.",
  modelled: "Modelled numbers come from gpasim's model, and do not predict a real card.",
  "simulated clock": "The simulated clock gives the work's stated duration, or else a modelled one.",
  "from file": "Times from the file are its durations, read back to one timestamp.",
};

function compareCells(a, b) {
  if (typeof a === "string" && typeof b === "string") return collator.compare(a, b);
  const number = (cell) => (typeof cell === "number" ? cell : -Number.MAX_VALUE);
  return number(a) - number(b);
}

/**
 * Returns a table's node, and a function that scrolls to one of its rows. A column may have a
 * `format` for its cells. `activate` makes the first cell of a row a link.
 */
function sortableTable({ title, columns, rows: unsorted, activate, notes = [] }) {
  const rows = [...unsorted];
  const step = Math.max(20, Math.min(200, Math.floor(PAGE_OF_CELLS / columns.length)));
  const body = element("tbody");
  const earlier = element("button", { onclick: () => showFrom(first - step) }, "Show earlier rows");
  const more = element("button", { onclick: () => addRows() });
  const isNumeric = columns.map((_, at) => typeof rows[0][at] !== "string");
  // The columns before the first counter name the row, and stay in view.
  const names = Math.max(0, columns.findIndex(({ basis }) => basis));
  const classOf = (at) => `${isNumeric[at] ? "number" : "text"} ${at < names ? `name-${at}` : ""}`;
  let first = 0;

  function cell(row, at) {
    const value = row[at];
    const { format = columns[at].basis ? formatNumber : String, basis } = columns[at];
    const text = basis === "measured" && value === null ? "" : format(value);
    const content = activate && at === 0 ? link(text, null) : text;
    return element("td", { className: classOf(at), title: String(value ?? "") }, content);
  }

  function mark(line) {
    for (const other of line.closest("section").querySelectorAll("[aria-current]")) {
      other.removeAttribute("aria-current");
    }
    line.setAttribute("aria-current", "true");
  }

  function addRows() {
    const from = first + body.rows.length;
    for (const row of rows.slice(from, from + step)) {
      const line = element("tr", {}, ...columns.map((_, at) => cell(row, at)));
      if (activate) line.onclick = () => (mark(line), activate(row));
      body.append(line);
    }
    earlier.hidden = !first;
    more.hidden = first + body.rows.length === rows.length;
    const [shown, all] = [body.rows.length, rows.length].map(formatNumber);
    more.textContent = `${shown} of ${all} rows: show more`;
  }

  function showFrom(index) {
    first = Math.max(0, index);
    body.replaceChildren();
    addRows();
  }

  function scrollTo(row) {
    const index = rows.indexOf(row);
    if (!body.rows[index - first]) showFrom(index - (step >> 1));
    const line = body.rows[index - first];
    mark(line);
    line.querySelector("button").focus({ preventScroll: true });
    line.cells[0].scrollIntoView({ block: "center" });
  }

  function sortBy(at) {
    const before = heads[at].getAttribute("aria-sort");
    const descending = before ? before === "ascending" : Boolean(columns[at].basis);
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[at].setAttribute("aria-sort", descending ? "descending" : "ascending");
    rows.sort((a, b) => (descending ? -1 : 1) * compareCells(a[at], b[at]));
    showFrom(0);
  }

  const heads = columns.map(({ name, unit, basis }, at) => {
    const className = basis === "measured" ? basis : "";
    const small = element("small", { className }, [unit, basis].filter(Boolean).join(" · "));
    const onclick = () => sortBy(at);
    const button = element("button", { onclick, title: name }, element("span", {}, name), small);
    return element("th", { scope: "col", className: classOf(at) }, button);
  });
  addRows();
  const head = element("thead", {}, element("tr", {}, ...heads));
  const caption = title ? element("caption", {}, title) : null;
  const table = element("table", {}, caption, head, body);
  table.style.setProperty("--others", columns.length - 1);
  const placeNames = new ResizeObserver(() => {
    let left = 0;
    heads.slice(0, names).forEach((one, at) => {
      table.style.setProperty(`--left-${at}`, `${left}px`);
      left += one.getBoundingClientRect().width;
    });
  });
  for (const one of heads.slice(0, names)) placeNames.observe(one);
  const node = element("div", {}, ...notes.map(noteOf), earlier, table, more);
  return { node, scrollTo };
}

const moreTables = element("button", { onclick: addTables }, "Show more tables");
const tablesToCome = RUNS.flatMap((run) =>
  run.tables.filter((table) => table.rows.length).map((table) => ({ run, table })),
);

function addTables() {
  for (const { run, table } of tablesToCome.splice(0, 8)) {
    table.shown = sortableTable({
      ...table,
      activate: table.samples.length && ((row) => showSample(run, table, row)),
      title: table.title + (RUNS.length > 1 ? ` of ${titleOf(run)}` : ""),
    });
    byId("results").append(table.shown.node, moreTables);
  }
  moreTables.hidden = !tablesToCome.length;
}

function showRow(table, row) {
  while (!table.shown) addTables();
  showPanel("results");
  table.shown.scrollTo(row);
}

function fillResults() {
  const used = new Set(tablesToCome.flatMap(({ table }) => table.columns.map((one) => one.basis)));
  const notes = Object.keys(BASES)
    .filter((basis) => used.has(basis))
    .map((basis) => BASES[basis]);
  const note = tablesToCome.length ? notes.join(" ") : "The scenario read no results.";
  byId("results").append(noteOf(note));
  addTables();
}

function fillEvents() {
  const columns = [
    { name: "time", format: formatTime },
    { name: "what" },
    { name: "text" },
    { name: "on" },
  ];
  if (RUNS.length > 1) columns.push({ name: "run" });
  const listed = ["failure", "hazard", "fault", "timeout", "step", "note"];
  const isListed = (run, id) => listed.includes(run.kindOf(id));
  const rows = RUNS.flatMap((run, at) =>
    run.departures
      .concat([...run.flags.time.keys()].map((flag) => ~flag).filter((id) => isListed(run, id)))
      .map((id) => [
        run.startOf(id),
        run.kindOf(id),
        run.labelOf(id),
        run.lineage(run.subjectOf(id)).at(-1),
        "AB"[at],
        { run, id },
      ]),
  ).sort((a, b) => a[0] - b[0] || (a[1] === "failure") - (b[1] === "failure"));
  const activate = (row) => goTo(row.at(-1));
  const none = noteOf("No departure, fault, hazard, timeout or note.");
  byId("events").append(rows.length ? sortableTable({ columns, rows, activate }).node : none);
  if (rows.length) byId("events-tab").append(` (${formatNumber(rows.length)})`);
}
