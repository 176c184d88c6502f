// The columns of the runs, their filters, and the table. A run is an index into each column's `values`.
// Text reaches the document only through `textContent` and attributes, so it is never parsed as HTML.
"use strict";

const PAGE_ROW_COUNT = 50;

// A missing value becomes null. `ranks` orders the runs by the column, and is NaN for a missing value.
function decodeColumn({ name, role, values, levels }) {
  if (!levels) {
    const numbers = values.map((value) => (value === null ? null : Number(value)));
    return { name, role, isNumeric: true, values: numbers, ranks: numbers.map((value) => value ?? NaN) };
  }
  const sortedLevels = levels.toSorted(new Intl.Collator("en", { numeric: true }).compare);
  const rankByLevel = new Map(sortedLevels.map((level, rank) => [level, level ? rank : NaN]));
  const ranks = values.map((index) => rankByLevel.get(levels[index]));
  return { name, role, isNumeric: false, values: values.map((index) => levels[index] || null), ranks };
}

function formatNumber(value, digitCount = 3) {
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "−∞";
  if (Number.isSafeInteger(value) && (digitCount > 3 || Math.abs(value) < 1e6)) return String(value);
  const rounded = Number(value.toPrecision(digitCount));
  return Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e6 ? String(rounded) : rounded.toExponential();
}

function formatValue(column, value) {
  if (value === null) return "";
  return column.isNumeric ? formatNumber(value, column.role === "metric" ? 3 : 6) : value;
}

// Missing values are last in either `direction`, which is 1 or -1.
function sortRuns(runs, { ranks }, direction = 1) {
  return runs.toSorted((a, b) => isNaN(ranks[a]) - isNaN(ranks[b]) || direction * (ranks[a] - ranks[b]) || 0);
}

// Returns a predicate of a value, or null if `text` is no valid condition on a number.
function parseNumberCondition(column, text) {
  const [, operator, operands] = text.match(/^(<=|>=|<|>|=|)\s*(.*)$/s);
  const bounds = operands.split("..").map((bound) => (bound.trim() ? Number(bound) : NaN));
  if (bounds.some(isNaN) || bounds.length > (operator ? 1 : 2)) return null;
  const [low, high] = bounds;
  if (bounds.length === 2) return (value) => value >= low && value <= high;
  const comparisons = {
    "<": (value) => value < low,
    "<=": (value) => value <= low,
    ">": (value) => value > low,
    ">=": (value) => value >= low,
  };
  return comparisons[operator] ?? ((value) => value === low || Number(formatValue(column, value)) === low);
}

function parseTextCondition(_column, text) {
  const lowerCaseText = text.toLowerCase();
  if (text.startsWith("=")) return (value) => value === text.slice(1).trim();
  return (value) => value.toLowerCase().includes(lowerCaseText);
}

// Returns a predicate of a run, or null if `text` is invalid.
function parseFilter(column, text) {
  const parseCondition = column.isNumeric ? parseNumberCondition : parseTextCondition;
  // Text that occurs in the column with its commas, as a problem's name does, is one condition.
  const isLiteral = !column.isNumeric && column.values.some((value) => value?.includes(text.replace(/^=/, "")));
  const alternatives = isLiteral ? [text] : text.split(",").map((part) => part.trim());
  const conditions = alternatives.filter(Boolean).map((part) => parseCondition(column, part));
  if (conditions.includes(null)) return null;
  return (run) => column.values[run] !== null && conditions.some((condition) => condition(column.values[run]));
}

function appendElement(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// Only one page of rows is in the document, so the cost of drawing does not depend on the number of runs.
class RunTable {
  // `onFilter` is called after each change of `runs`, the runs that pass the filters.
  constructor(columns, onFilter) {
    this.columns = columns;
    this.allRuns = [...columns[0].values.keys()];
    this.runs = this.allRuns;
    this.filters = new Map();
    this.pageIndex = 0;
    const head = document.querySelector("#runs thead");
    const [headingRow, filterRow] = [head.insertRow(), head.insertRow()];
    for (const column of columns) {
      const heading = appendElement(headingRow, "th", { scope: "col" });
      appendElement(heading, "button", { textContent: column.name, onclick: () => this.sortBy(column, heading) });
      const input = appendElement(filterRow.insertCell(), "input", { name: column.name, size: 1 });
      Object.assign(input, { ariaLabel: `filter of ${column.name}`, placeholder: "filter" });
      input.oninput = () => {
        this.setFilter(column, input);
        onFilter();
      };
    }
    document.getElementById("previous-page").onclick = () => this.drawPage(this.pageIndex - 1);
    document.getElementById("next-page").onclick = () => this.drawPage(this.pageIndex + 1);
    this.drawPage(0);
  }

  sortBy(column, heading) {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const cell of heading.parentNode.cells) cell.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    this.allRuns = sortRuns(this.allRuns, column, direction);
    this.applyFilters();
  }

  setFilter(column, input) {
    const text = input.value.trim();
    const filter = text ? parseFilter(column, text) : () => true;
    input.setCustomValidity(filter ? "" : "Expected a number, a comparison such as <1e-5, or a range such as 2..4.");
    input.title = input.validationMessage;
    this.filters.set(column, filter ?? (() => true));
    this.applyFilters();
  }

  applyFilters() {
    const filters = [...this.filters.values()];
    this.runs = this.allRuns.filter((run) => filters.every((filter) => filter(run)));
    this.drawPage(0);
  }

  drawPage(pageIndex) {
    this.pageIndex = pageIndex;
    const start = pageIndex * PAGE_ROW_COUNT;
    const end = Math.min(start + PAGE_ROW_COUNT, this.runs.length);
    const body = document.querySelector("#runs tbody");
    body.replaceChildren();
    for (const run of this.runs.slice(start, end)) {
      const row = body.insertRow();
      for (const column of this.columns) {
        const value = column.values[run];
        const className = column.isNumeric ? "" : "text";
        appendElement(row, "td", { textContent: formatValue(column, value), title: value ?? "", className });
      }
    }
    document.getElementById("previous-page").disabled = start === 0;
    document.getElementById("next-page").disabled = end === this.runs.length;
    document.getElementById("run-count").textContent =
      `${this.runs.length} of ${this.allRuns.length} runs match.` + (end ? ` Rows ${start + 1} to ${end}.` : "");
  }
}
