// The words about one item: in the tooltip, and at more length in the Details panel.

// For each kind of arrow, how its target speaks of its source, and how its source of its target.
const ARROW_WORDS = {
  submit: { target: "submitted by", source: "submitted" },
  fence: { target: "fence signalled by", source: "released" },
  wait: { target: "waited for", source: "released" },
  race: { target: "races with", source: "races with" },
  wake: { target: "ended by", source: "woke" },
  cycle: { target: "holds up", source: "stuck on" },
  present: { target: "shows", source: "shown by" },
};
const MOST_LINKS = 8;

function heading({ run, id }, tagName) {
  const kind = run.kindOf(id);
  const badge = element("span", { className: `badge ${ALARMS.includes(kind) ? kind : ""}` }, kind);
  const name = kind === "host wait" || id < 0 ? run.wholeLabelOf(id) : run.nameOf(id);
  return element(tagName, {}, badge, name);
}

function factsOf({ run, id }) {
  const [start, end] = [run.startOf(id), run.endOf(id)];
  const facts = RUNS.length > 1 ? [["run", titleOf(run)]] : [];
  if (run.kindOf(id) === "sample") facts.unshift(...workFacts({ run, id }));
  if (run.stateOf(id)) facts.push(["state", run.stateOf(id)]);
  if (id < 0) {
    const site = run.texts[run.flags.site[~id]];
    facts.unshift(...(site ? [["line", site]] : []), ...run.factsOf(id));
    facts.push(["at", formatTime(start)]);
    const last = Math.min(run.rowOf(id).flagsTo, ~id + 1 + MOST_LINKS);
    for (let flag = ~id + 1; flag < last && run.flags.time[flag] === start; flag++) {
      facts.push(["then", run.labelOf(~flag)]);
    }
  } else if (run.isEndless(id)) {
    facts.push(["from", `${formatTime(start)}, for ever`], ...run.factsOf(id));
  } else {
    const cut = run.isUnfinished(id) ? ", cut short" : "";
    facts.push(["duration", formatTime(end - start) + cut]);
    facts.push(["from", `${formatTime(start)} to ${formatTime(end)}`]);
    for (const at of run.arrowsAt("target", id)) {
      if (run.kindOfArrow(at) === "submit" && start > run.arrows.time[at]) {
        facts.push(["queued for", formatTime(start - run.arrows.time[at])]);
      }
    }
    facts.push(...run.factsOf(id));
  }
  return [...facts, ["of", run.lineage(run.subjectOf(id)).join(" › ")]];
}

function factList(facts) {
  const pairs = facts.flatMap(([name, value]) => [
    element("dt", { title: name }, name),
    element("dd", {}, value),
  ]);
  return element("dl", {}, ...pairs);
}

const linkTo = (run, id) => link(run.wholeLabelOf(id), () => goTo({ run, id }));

/** Returns links to the first few of `ids`, each under the label that `labelAt` gives its index. */
function someLinks(run, ids, labelAt) {
  const links = ids.slice(0, MOST_LINKS).map((id, at) => [labelAt(at), linkTo(run, id)]);
  return ids.length > MOST_LINKS ? [...links, ["", `and ${ids.length - MOST_LINKS} more`]] : links;
}

function linksOf({ run, id }) {
  const links = [
    ["target", "source"],
    ["source", "target"],
  ].flatMap(([here, there]) => {
    const arrows = run.arrowsAt(here, id);
    const others = arrows.map((at) => run.arrows[there][at]);
    return someLinks(run, others, (at) => ARROW_WORDS[run.kindOfArrow(arrows[at])][here]);
  });
  const stretches = otherStretchesOf({ run, id });
  const when = (other) => (other < id ? "continues" : "goes on in");
  const own = run.links[id] ?? stretches.map((other) => [when(other), other]);
  const ids = own.map(([, other]) => other);
  return [...links, ...someLinks(run, ids, (at) => own[at][0])];
}

function showDetails(item) {
  const panel = byId("details");
  panel.scrollTop = 0;
  if (!item) {
    const hint = "Click a span, or use the arrow keys, to see its times, states and arrows.";
    return panel.replaceChildren(noteOf(hint));
  }
  const { run, id } = item;
  const kind = run.kindOf(id);
  const [facts, links] = [factsOf(item), linksOf(item)].map(factList);
  const rest = id < 0 && run.nameOf(id).slice(run.labelOf(id).length).replace(/^\n/, "");
  const text = rest && element("pre", {}, rest);
  // A hang or a hazard is best read from its text, but a long text must not hide an exception's line.
  const textFirst = text && (!run.factsOf(id).length || rest.split("\n").length < 3);
  const columns = textFirst ? [text, links, facts] : [facts, text || null];
  if (kind === "sample") {
    facts.className = "sample";
    columns.push(...counterLists(item));
  }
  if (id >= 0 && kind !== "command" && kind !== "host wait") {
    const history = run.history(run.subjectOf(id), run.startOf(id), 8);
    columns.push(factList(history.map(([state, time]) => [formatTime(time), state])));
  }
  if (!columns.includes(links)) columns.push(links);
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

function showPanel(name) {
  for (const tab of document.querySelectorAll("[role=tab]")) {
    const panel = byId(tab.getAttribute("aria-controls"));
    panel.hidden = panel.id !== name;
    tab.setAttribute("aria-selected", !panel.hidden);
  }
}
