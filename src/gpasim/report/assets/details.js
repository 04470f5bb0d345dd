// The words about one item: in the tooltip, and at more length in the Details panel.

const ARROW_WORDS = {
  target: {
    submit: "submitted by",
    fence: "fence signalled by",
    wait: "waited for",
    race: "races with",
  },
  source: { submit: "submitted", fence: "released", wait: "released", race: "races with" },
};
const MOST_LINKS = 8;

function heading({ run, id }, tagName) {
  const kind = run.kindOf(id);
  const badge = element("span", { className: `badge ${ALARMS.includes(kind) ? kind : ""}` }, kind);
  return element(tagName, {}, badge, id < 0 ? firstLine(run.nameOf(id)) : run.nameOf(id));
}

function factsOf({ run, id }) {
  const [start, end] = [run.startOf(id), run.endOf(id)];
  const facts = RUNS.length > 1 ? [["run", titleOf(run)]] : [];
  if (run.stateOf(id)) facts.push(["state", run.stateOf(id)]);
  if (id < 0) {
    facts.push(["at", formatTime(start)]);
    const site = run.texts[run.flags.site[~id]];
    if (site) facts.push(["line", site]);
    const last = Math.min(run.rowOf(id).flagsTo, ~id + 1 + MOST_LINKS);
    for (let flag = ~id + 1; flag < last && run.flags.time[flag] === start; flag++) {
      facts.push(["then", run.labelOf(~flag)]);
    }
  } else {
    const cut = run.isUnfinished(id) ? ", cut short" : "";
    facts.push(["duration", formatTime(end - start) + cut]);
    facts.push(["from", `${formatTime(start)} to ${formatTime(end)}`]);
    for (const at of run.arrowsAt("target", id)) {
      if (run.texts[run.arrows.kind[at]] === "submit" && start > run.arrows.time[at]) {
        facts.push(["queued for", formatTime(start - run.arrows.time[at])]);
      }
    }
  }
  return [...facts, ["of", run.lineage(run.subjectOf(id)).join(" › ")]];
}

function factList(facts) {
  const pairs = facts.flatMap(([name, value]) => [
    element("dt", {}, name),
    element("dd", {}, value),
  ]);
  return element("dl", {}, ...pairs);
}

function linksOf({ run, id }) {
  const links = [];
  for (const [here, there] of [
    ["target", "source"],
    ["source", "target"],
  ]) {
    const arrows = run.arrowsAt(here, id);
    for (const at of arrows.slice(0, MOST_LINKS)) {
      const other = { run, id: run.arrows[there][at] };
      const onclick = () => (reveal(other), canvas.focus());
      const link = element("button", { className: "link", onclick }, run.labelOf(other.id));
      links.push([ARROW_WORDS[here][run.texts[run.arrows.kind[at]]], link]);
    }
    if (arrows.length > MOST_LINKS) links.push(["", `and ${arrows.length - MOST_LINKS} more`]);
  }
  return links;
}

function showDetails(item) {
  const panel = byId("details");
  if (!item) {
    const hint = "Click a span, or use the arrow keys, to see its times, states and arrows.";
    return panel.replaceChildren(element("p", { className: "note" }, hint));
  }
  const { run, id } = item;
  const columns = [factList(factsOf(item))];
  const rest = id < 0 && run.nameOf(id).slice(run.labelOf(id).length).replace(/^\n/, "");
  if (rest) columns.unshift(element("pre", {}, rest));
  if (id >= 0 && run.kindOf(id) !== "command") {
    const history = run.history(run.subjectOf(id), run.startOf(id), 8);
    columns.push(factList(history.map(([state, time]) => [formatTime(time), state])));
  }
  columns.push(factList(linksOf(item)));
  panel.replaceChildren(heading(item, "h2"), element("div", { className: "columns" }, ...columns));
}

/** Shows `parts` beside the pointer, or hides the tooltip if there are none. */
function showTooltip(parts, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !parts;
  if (!parts) return;
  tooltip.replaceChildren(...parts);
  const place = (at, size, limit) => Math.max(0, at + 16 + size > limit ? at - 12 - size : at + 16);
  const x = place(event.clientX, tooltip.offsetWidth, innerWidth);
  const y = place(event.clientY, tooltip.offsetHeight, innerHeight);
  tooltip.style.transform = `translate(${x}px, ${y}px)`;
}

const itemTooltip = (item) => [heading(item, "strong"), factList(factsOf(item))];

function plotTooltip(plot, time) {
  for (const { edges, values } of plot.series) {
    const at = firstFrom(edges, time) - 1;
    if (at >= 0 && at < values.length) {
      const facts = [
        ["value", `${formatAmount(values[at], plot.unit)} (modelled)`],
        ["from", `${formatTime(edges[at])} to ${formatTime(edges[at + 1])}`],
      ];
      if (plot.merged > 1) facts.push(["peak of", `${plot.merged} intervals`]);
      return [element("strong", {}, plot.name), factList(facts)];
    }
  }
  return null;
}

function showPanel(name) {
  for (const tab of document.querySelectorAll("[role=tab]")) {
    const panel = byId(tab.getAttribute("aria-controls"));
    panel.hidden = panel.id !== name;
    tab.setAttribute("aria-selected", !panel.hidden);
  }
}
