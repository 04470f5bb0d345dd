// Search: each word must be in an item's name, state or kind, in any case.

const search = { text: "", found: [], at: -1 };

function matchesIn(run, words) {
  run.lowered ??= run.texts.map((text) => text.toLowerCase());
  // Each text is searched once, and leaves a bit for each word that it has.
  const bits = run.lowered.map((text) =>
    words.reduce((mask, word, at) => mask | (text.includes(word) << at), 0),
  );
  const [all, { spans, flags }, ids] = [2 ** words.length - 1, run, []];
  spans.name.forEach((name, id) => {
    if ((bits[name] | bits[spans.state[id]] | bits[spans.kind[id]]) === all) ids.push(id);
  });
  flags.text.forEach((text, flag) => {
    if ((bits[text] | bits[flags.category[flag]]) === all) ids.push(~flag);
  });
  return ids;
}

function find(text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean).slice(0, 30);
  for (const run of RUNS) run.matches = words.length ? matchesIn(run, words) : [];
  search.text = words.join(" ");
  search.found = RUNS.flatMap((run) => run.matches.map((id) => ({ run, id })));
  search.found.sort((a, b) => a.run.startOf(a.id) - b.run.startOf(b.id));
  search.at = -1;
  const count = search.found.length;
  byId("matches").value =
    search.text && `${formatNumber(count)} ${count === 1 ? "match" : "matches"}`;
  repaint();
}

function nextMatch(step) {
  const count = search.found.length;
  if (!count) return;
  search.at = (Math.max(search.at, step < 0 ? 0 : -1) + step + count) % count;
  byId("matches").value = `${formatNumber(search.at + 1)} of ${formatNumber(count)}`;
  const item = search.found[search.at];
  const { left, right } = boxOf(item);
  (item.id >= 0 && right > left && right - left < 8 ? focusOn : reveal)(item);
  showPanel("details");
}

function clearSearch() {
  find((byId("search").value = ""));
}
