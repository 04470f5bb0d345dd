// Joins a sample's spans to its row of results, and to the commands that it covers.

const COUNTERS_IN_A_COLUMN = 12;
const MOST_STRETCHES = 200;

/** Returns the table and the row that have the results of span `id`, if they were read. */
function resultOf(run, id) {
  if (!run.resultRows) {
    run.resultRows = new Map();
    for (const table of run.tables) {
      table.samples.forEach((passes, at) => {
        for (const subject of passes) run.resultRows.set(subject, { table, row: table.rows[at] });
      });
    }
  }
  return run.resultRows.get(run.subjectOf(id));
}

/** Returns the name that the results give to the work in a sample, or "". */
function workOf(run, id) {
  const result = resultOf(run, id);
  return typeof result?.row[2] === "string" ? result.row[2] : "";
}

/** Returns the other spans of a sample that is continued from list to list, or runs again. */
function otherStretchesOf({ run, id }) {
  if (id < 0 || run.kindOf(id) !== "sample") return [];
  const [{ from, to }, subject] = [run.rowOf(id), run.subjectOf(id)];
  const near = [Math.max(from, id - MOST_STRETCHES), Math.min(to, id + MOST_STRETCHES)];
  return Array.from({ length: near[1] - near[0] }, (_, at) => near[0] + at).filter(
    (other) => other !== id && run.subjectOf(other) === subject && run.toneOf(other) === BUSY,
  );
}

/** Returns the commands from a sample's start to its end, if they fit on one queue only. */
function commandsIn(run, id) {
  const [start, end] = [run.startOf(id), run.endOf(id)];
  const found = [];
  for (const { from, to } of run.rows) {
    if (from === to || run.kindOf(from) !== "command") continue;
    const first = firstFrom(run.spans.start, start, from, to);
    const after = firstFrom(run.spans.end, end + 1, first, to);
    if (after > first && run.startOf(first) === start && run.endOf(after - 1) === end) {
      found.push(Array.from({ length: after - first }, (_, at) => first + at));
    }
  }
  return found.length === 1 ? found[0] : [];
}

function workFacts({ run, id }) {
  if (workOf(run, id)) return [["work", workOf(run, id)]];
  const commands = [id, ...otherStretchesOf({ run, id })].flatMap((at) => commandsIn(run, at));
  const [first, ...others] = new Set(commands.map((at) => run.nameOf(at)));
  return first ? [["work", first + (others.length ? ` +${others.length}` : "")]] : [];
}

/** Returns lists of a sample's counters, each marked with its basis, and the link to its row. */
function counterLists({ run, id }) {
  const result = resultOf(run, id);
  if (!result) return [factList([["results", "not read"]])];
  const { table, row } = result;
  const [simulated, measured] = [[], []];
  table.columns.forEach(({ name, unit, basis }, at) => {
    if (!basis || (basis === "measured" && row[at] === null)) return;
    const value = element("span", {}, formatAmount(row[at], unit), basisTag(basis));
    (basis === "measured" ? measured : simulated).push([name, value]);
  });
  const lists = [simulated, measured].flatMap((all) =>
    Array.from({ length: Math.ceil(all.length / COUNTERS_IN_A_COLUMN) }, () =>
      all.splice(0, COUNTERS_IN_A_COLUMN),
    ),
  );
  lists[0].unshift(["", link("its row under Results", () => showRow(table, row))]);
  return [...lists.map(factList), ...table.notes.map(noteOf)];
}

/** Zooms to a row's sample in its first pass, if the timeline still has it. */
function showSample(run, table, row) {
  const passes = table.samples[table.rows.indexOf(row)];
  const id = passes.map((subject) => run.spans.subject.indexOf(subject)).find((at) => at >= 0);
  if (id !== undefined) focusOn({ run, id });
}
