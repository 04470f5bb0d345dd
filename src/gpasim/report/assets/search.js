// Search: each word must be in what a lane shows of an item, or in its kind, in any case.
// A match is a run with an item's id, or with a lane whose own name matches.

const search = { text: "", found: [], lanes: [], at: -1 };

const wordsOf = (text) => text.toLowerCase().split(/:?(?:\s+|$)/).filter(Boolean).slice(0, 30);

/** Returns a bit for each of `words` that is in `text`. */
function bitsOf(text, words) {
  const lowered = text.toLowerCase();
  return words.reduce((mask, word, at) => mask | (lowered.includes(word) << at), 0);
}

function matchesIn(run, words) {
  const bits = run.texts.map((text) => bitsOf(text, words)); // so each text is searched once
  const [all, { spans, flags }, ids] = [2 ** words.length - 1, run, []];
  spans.name.forEach((name, id) => {
    const work = run.kindOf(id) === "sample" ? bitsOf(workOf(run, id), words) : 0;
    if ((bits[name] | bits[spans.state[id]] | bits[spans.kind[id]] | work) === all) ids.push(id);
  });
  flags.text.forEach((text, flag) => {
    if ((bits[text] | bits[flags.category[flag]]) === all) ids.push(~flag);
  });
  return ids;
}

/** An actor's lane is found by the span of its life. */
const lanesMatching = (run, words) =>
  run.groups
    .flatMap((group) => group.lanes)
    .filter((lane) => !lane.isActor && bitsOf(lane.name, words) === 2 ** words.length - 1);

function find(text) {
  const [words, exact] = [wordsOf(text), new Map()];
  search.text = words.join(" ");
  const isExact = (shown) => {
    if (!exact.has(shown)) exact.set(shown, wordsOf(shown).join(" ") === search.text);
    return exact.get(shown);
  };
  search.found = RUNS.flatMap((run) => {
    run.matches = words.length ? matchesIn(run, words) : [];
    const items = run.matches.map((id) => {
      const rank = isExact(run.nameOf(id)) || isExact(run.labelOf(id)) ? 0 : 2;
      return { run, id, rank };
    });
    const lanes = (words.length ? lanesMatching(run, words) : []).map((lane) => {
      return { run, lane, rank: isExact(lane.name) ? 1 : 3 };
    });
    return [...items, ...lanes];
  });
  const startOf = ({ run, id, lane }) => (lane ? 0 : run.startOf(id));
  search.found.sort((a, b) => a.rank - b.rank || startOf(a) - startOf(b));
  search.lanes = search.found.filter(({ lane }) => lane);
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
  const { run, lane, id = lane.plot ? null : run.itemsOf(lane.rows[0])[0] } = search.found[search.at];
  if (id === null) return read(run, lane, 0);
  const { left, right } = boxOf({ run, id });
  (id >= 0 && right > left && right - left < 8 ? focusOn : reveal)({ run, id });
  showPanel("details");
}

function clearSearch() {
  find((byId("search").value = ""));
}
