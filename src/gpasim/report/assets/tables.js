// The Results and Events panels: sortable tables that put only their first rows in the document.

const PAGE_OF_CELLS = 3000;
const collator = new Intl.Collator("en", { numeric: true });
const BASES = {
  modelled: "Modelled numbers come from gpasim's model, and do not predict a real card.",
  "simulated clock": "GPUTime reads back the work's given duration, or else a modelled one.",
};

function compareCells(a, b) {
  if (typeof a === "string" && typeof b === "string") return collator.compare(a, b);
  const number = (cell) => (typeof cell === "number" ? cell : -Number.MAX_VALUE);
  return number(a) - number(b);
}

/** A column may have a `format` for its cells. `activate` makes the first cell of a row a link. */
function sortableTable({ title, columns, rows, activate }) {
  const step = Math.max(20, Math.min(200, Math.floor(PAGE_OF_CELLS / columns.length)));
  const body = element("tbody");
  const more = element("button", { onclick: () => addRows() });
  const isNumeric = columns.map((_, at) => typeof rows[0][at] !== "string");
  const classOf = (at) => (isNumeric[at] ? "number" : "");

  function cell(row, at) {
    const value = row[at];
    const { format, basis } = columns[at];
    const text = format
      ? format(value)
      : basis && value !== ""
        ? formatNumber(value)
        : String(value);
    const link = activate && at === 0 && element("button", { className: "link" }, text);
    return element(
      "td",
      { className: classOf(at), title: basis ? String(value) : "" },
      link || text,
    );
  }

  function addRows() {
    for (const row of rows.slice(body.rows.length, body.rows.length + step)) {
      const onclick = activate ? () => activate(row) : null;
      body.append(element("tr", { onclick }, ...columns.map((_, at) => cell(row, at))));
    }
    more.hidden = body.rows.length === rows.length;
    more.textContent = `${formatNumber(body.rows.length)} of ${formatNumber(rows.length)} rows: show more`;
  }

  function sortBy(at) {
    const before = heads[at].getAttribute("aria-sort");
    const descending = before ? before === "ascending" : Boolean(columns[at].basis);
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[at].setAttribute("aria-sort", descending ? "descending" : "ascending");
    rows.sort((a, b) => (descending ? -1 : 1) * compareCells(a[at], b[at]));
    body.replaceChildren();
    addRows();
  }

  const heads = columns.map(({ name, unit, basis }, at) => {
    const small = element("small", {}, [unit, basis].filter(Boolean).join(" · "));
    const button = element(
      "button",
      { onclick: () => sortBy(at) },
      element("span", {}, name),
      small,
    );
    return element("th", { scope: "col", className: classOf(at) }, button);
  });
  addRows();
  const head = element("thead", {}, element("tr", {}, ...heads));
  const caption = title ? element("caption", {}, title) : null;
  return element("div", {}, element("table", {}, caption, head, body), more);
}

/** Zooms to the first pass of a sample, if the timeline still has it. */
function showSample(run, session, sample) {
  const name = run.texts.indexOf(`sample ${sample}`);
  const isIt = (id) => run.lineage(run.subjectOf(id)).includes(`session ${session}`);
  const id = run.spans.name.findIndex((text, id) => text === name && isIt(id));
  if (id >= 0) focusOn({ run, id });
}

function fillResults() {
  const tables = RUNS.flatMap((run) =>
    run.tables
      .filter((table) => table.rows.length)
      .map((table) => ({
        ...table,
        activate: table.title === "Samples" && ((row) => showSample(run, ...row)),
        title: table.title + (RUNS.length > 1 ? ` of ${titleOf(run)}` : ""),
      })),
  );
  const used = new Set(tables.flatMap((table) => table.columns.map((column) => column.basis)));
  const notes = Object.keys(BASES)
    .filter((basis) => used.has(basis))
    .map((basis) => BASES[basis]);
  const note = tables.length ? notes.join(" ") : "The scenario read no results.";
  const panel = byId("results");
  panel.append(element("p", { className: "note" }, note));
  const more = element("button", { onclick: addTables }, "Show more tables");
  function addTables() {
    panel.append(...tables.splice(0, 8).map(sortableTable), more);
    more.hidden = !tables.length;
  }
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
  const rows = RUNS.flatMap((run, at) =>
    [...run.flags.time.keys()]
      .map((flag) => ~flag)
      .filter((id) => [...ALARMS, "note"].includes(run.kindOf(id)))
      .map((id) => [
        run.startOf(id),
        run.kindOf(id),
        run.labelOf(id),
        run.lineage(run.subjectOf(id)).at(-1),
        "AB"[at],
        { run, id },
      ]),
  ).sort((a, b) => a[0] - b[0]);
  const activate = (row) => (reveal(row.at(-1)), showPanel("details"), canvas.focus());
  const none = element("p", { className: "note" }, "No fault, hazard, timeout or note.");
  byId("events").append(rows.length ? sortableTable({ columns, rows, activate }) : none);
  if (rows.length) byId("events-tab").append(` (${formatNumber(rows.length)})`);
}
