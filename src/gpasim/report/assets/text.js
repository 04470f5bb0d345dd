// Formatting, and building the document. The scripts share one scope, in the order given in
// page.py. Text from a run reaches the document only as text nodes, and the canvas as glyphs.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** Makes an element. Strings among `children` become text nodes. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null && child !== false));
  return node;
}

const link = (text, onclick) => element("button", { className: "link", onclick }, text);
const noteOf = (text) => element("p", { className: "note" }, text);
const basisTag = (basis) =>
  element("span", { className: `basis ${basis === "measured" ? basis : ""}` }, basis);

/** Formats nanoseconds in the unit that suits them, with no digit lost. */
function formatTime(ticks) {
  ticks = Math.round(ticks);
  for (const [digits, unit] of [
    [9, "s"],
    [6, "ms"],
    [3, "us"],
  ]) {
    if (Math.abs(ticks) >= 10 ** digits) {
      return `${(ticks / 10 ** digits).toFixed(digits).replace(/\.?0+$/, "")} ${unit}`;
    }
  }
  return `${ticks} ns`;
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const PRECISE = new Intl.NumberFormat("en", { maximumSignificantDigits: 5 });

function formatNumber(value) {
  if (value === null || Number.isNaN(value)) return "n/a";
  return (Math.abs(value) >= 1e4 ? WHOLE : PRECISE).format(value);
}

const formatAmount = (value, unit) =>
  `${formatNumber(value)} ${unit === "percentage" ? "%" : unit}`.trimEnd();

const firstLine = (text) => text.slice(0, 400).split("\n", 1)[0];

/** Returns the first index in [low, high) whose value is at least `wanted`, or `high`. */
function firstFrom(values, wanted, low = 0, high = values.length) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}
