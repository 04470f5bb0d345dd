// The data of one run, as payload.py packs it. An item is a span (an id from 0 up) or a flag
// (an id from -1 down). A row is a range of each, in order of time.

const [IDLE, WAIT, BUSY, BAD] = [0, 1, 2, 3];
const ALARMS = ["failure", "hazard", "fault", "timeout", "departure"];
const ARROWS_TO_ENDS = ["wake", "present"];
const MOST_DEPARTURES = 100; // with more, as from a seed, they are marked only on their lanes

function summed(steps) {
  let total = 0;
  return Float64Array.from(steps, (step) => (total += step));
}

class Run {
  constructor(data) {
    Object.assign(this, data);
    const { spans, flags, arrows, changes, subjects, facts } = data;
    spans.start = summed(spans.start);
    spans.end = spans.start.map((start, id) => start + spans.length[id]);
    spans.subject = summed(spans.subject);
    flags.time = summed(flags.time);
    arrows.time = summed(arrows.time);
    arrows.arrival = arrows.time.map((_, at) => {
      const edge = ARROWS_TO_ENDS.includes(this.kindOfArrow(at)) ? spans.end : spans.start;
      return edge[arrows.target[at]];
    });
    facts.item = summed(facts.item);
    changes.time = summed(changes.time);
    subjects.changesEnd = summed(subjects.changes);
    this.indexRows();
    this.addPlots();
    const marks = [...flags.time.keys()].map((flag) => ~flag);
    const few = this.departures.length <= MOST_DEPARTURES;
    const isTrouble = (id) => ALARMS.includes(this.kindOf(id)) && this.kindOf(id) !== "departure";
    const rank = (id) => ALARMS.indexOf(this.kindOf(id));
    // The sort is stable, so the departures of one instant stay in their order.
    this.alarms = [...(few ? this.departures : []), ...marks.filter(isTrouble)].sort(
      (a, b) => this.startOf(a) - this.startOf(b) || rank(b) - rank(a),
    );
    this.stuck = [...spans.start.keys()].filter((id) => this.isEndless(id));
    this.alarmTimes = this.alarms.map((id) => this.startOf(id));
    this.troubles = [...spans.start.keys()].filter(
      (id) =>
        this.toneOf(id) === BAD ||
        (this.failed && this.isUnfinished(id) && this.kindOf(id) === "submission"),
    );
  }

  /** Draws out the waits that never end to `time`, and spreads a deadlock's arrows along them. */
  prolong(time) {
    for (const id of this.stuck) this.spans.end[id] = time;
    const { arrows } = this;
    const cycle = [...arrows.time.keys()].filter((at) => this.kindOfArrow(at) === "cycle");
    cycle.forEach((at, turn) => {
      const along = time - ((time - this.end) * (cycle.length - turn)) / (cycle.length + 1) / 4;
      if (this.isEndless(arrows.source[at])) arrows.time[at] = along;
      if (this.isEndless(arrows.target[at])) arrows.arrival[at] = along;
    });
  }

  indexRows() {
    this.rows = [];
    this.spanRows = new Int32Array(this.spans.start.length);
    this.flagRows = new Int32Array(this.flags.time.length);
    let [to, flagsTo] = [0, 0];
    for (const group of this.groups) {
      for (const lane of group.lanes) {
        lane.group = group;
        lane.rows = lane.rows.map(([spans, flags]) => {
          const [from, flagsFrom, index] = [to, flagsTo, this.rows.length];
          this.spanRows.fill(index, from, (to += spans));
          this.flagRows.fill(index, flagsFrom, (flagsTo += flags));
          this.rows.push({ index, lane, from, to, flagsFrom, flagsTo, y: 0, height: 0 });
          return this.rows[index];
        });
      }
    }
  }

  addPlots() {
    const group = { name: "Streamed counters (modelled)", lanes: [] };
    for (const plot of this.plots) {
      plot.top = 0;
      plot.series = plot.series.map(([edges, values]) => {
        for (const value of values) plot.top = Math.max(plot.top, value ?? 0);
        return { edges: summed(edges), values };
      });
      group.lanes.push({ name: plot.name, group, plot, rows: [], levels: [] });
    }
    // Plots belong close to the work, so they go above the driver's lanes.
    const driver = this.groups.at(-1)?.name === "Driver";
    if (group.lanes.length) this.groups.splice(this.groups.length - driver, 0, group);
  }

  startOf(id) {
    return id < 0 ? this.flags.time[~id] : this.spans.start[id];
  }
  endOf(id) {
    return id < 0 ? this.flags.time[~id] : this.spans.end[id];
  }
  kindOf(id) {
    return this.texts[id < 0 ? this.flags.category[~id] : this.spans.kind[id]];
  }
  nameOf(id) {
    return this.texts[id < 0 ? this.flags.text[~id] : this.spans.name[id]];
  }
  stateOf(id) {
    return id < 0 ? "" : this.texts[this.spans.state[id]];
  }
  subjectOf(id) {
    return id < 0 ? this.flags.subject[~id] : this.spans.subject[id];
  }
  rowOf(id) {
    return this.rows[id < 0 ? this.flagRows[~id] : this.spanRows[id]];
  }
  toneOf(span) {
    return this.spans.look[span] & 3;
  }
  isUnfinished(span) {
    return this.spans.look[span] & 4;
  }
  isEndless(span) {
    return this.spans.look[span] & 8;
  }
  kindOfArrow(at) {
    return this.texts[this.arrows.kind[at]];
  }

  /** Returns what more the run says of an item, as pairs of a label and a text. */
  factsOf(id) {
    const [{ item, label, text }, found] = [this.facts, []];
    for (let at = firstFrom(item, id); item[at] === id; at++) {
      found.push([this.texts[label[at]], this.texts[text[at]]]);
    }
    return found;
  }

  labelOf(id) {
    const state = this.stateOf(id) || (this.kindOf(id) === "sample" && firstLine(workOf(this, id)));
    return firstLine(this.nameOf(id)) + (state ? `: ${state}` : "");
  }

  /** Returns the label, after the name of the task or the thread if it is its wait or its fault. */
  wholeLabelOf(id) {
    const [kind, who] = [this.kindOf(id), this.lineage(this.subjectOf(id)).at(-1)];
    if (kind === "host wait") return `${who} ${this.labelOf(id)}`;
    const isOfActor = kind === "fault" && /^(task|thread) /.test(who);
    return isOfActor ? `${who}: ${this.labelOf(id)}` : this.labelOf(id);
  }

  /** Names all that a subject belongs to, and last the subject. */
  lineage(subject) {
    const names = [];
    for (let at = subject; at >= 0; at = this.subjects.parent[at]) {
      names.unshift(`${this.texts[this.subjects.kind[at]]} ${this.texts[this.subjects.name[at]]}`);
    }
    return names;
  }

  /** Returns at most `most` of a subject's changes of state, around `time`. */
  history(subject, time, most) {
    const end = this.subjects.changesEnd[subject];
    const start = end - this.subjects.changes[subject];
    const near = firstFrom(this.changes.time, time, start, end);
    const from = Math.max(start, Math.min(near - (most >> 1), end - most));
    return this.changes.state
      .slice(from, Math.min(from + most, end))
      .map((state, at) => [this.texts[state], this.changes.time[from + at]]);
  }

  /** Returns the arrows that have item `id` as their "source" or their "target". */
  arrowsAt(end, id) {
    const [found, ids] = [[], this.arrows[end]];
    for (let at = ids.indexOf(id); at >= 0; at = ids.indexOf(id, at + 1)) found.push(at);
    return found;
  }

  /** Returns a row's items in order of time. */
  itemsOf(row) {
    if (!row.items) {
      row.items = [];
      for (let id = row.from; id < row.to; id++) row.items.push(id);
      for (let flag = row.flagsFrom; flag < row.flagsTo; flag++) row.items.push(~flag);
      row.items.sort((a, b) => this.startOf(a) - this.startOf(b));
    }
    return row.items;
  }

  /** Returns a row's spans as a strip: starts and ends in order, and the id at each index. */
  stripOf(row) {
    const [start, end] = [this.spans.start, this.spans.end].map((a) =>
      a.subarray(row.from, row.to),
    );
    return (row.strip ??= { start, end, idAt: (at) => row.from + at });
  }

  /** Flattens rows into two strips: what waits, and over it what is at work. */
  flattened(rows) {
    const layers = [[], []];
    for (const { from, to } of rows) {
      for (let id = from; id < to; id++) {
        const isHidden = this.kindOf(id) === "host wait" && !this.isEndless(id); // by its task's life
        if (!isHidden) layers[+(this.toneOf(id) >= BUSY)].push(id);
      }
    }
    return layers.map((all) => {
      const [start, end, ids] = [[], [], []];
      let reached = -Infinity;
      for (const id of all.sort((a, b) => this.startOf(a) - this.startOf(b))) {
        if (this.endOf(id) <= reached) continue;
        start.push(Math.max(this.startOf(id), reached));
        end.push((reached = this.endOf(id)));
        ids.push(id);
      }
      return { start, end, idAt: (at) => ids[at] };
    });
  }
}

const DATA = JSON.parse(byId("data").textContent);
const RUNS = DATA.runs.map((data) => new Run(data));
