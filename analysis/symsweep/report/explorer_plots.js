// The explorer's two plots. Each function draws into the element of its name, and returns its caption.
"use strict";

const MAX_SERIES_COUNT = 40;
const MAX_POINT_COUNT = 2000; // Above this number of runs, only their medians and ranges are drawn.
const MAX_POSITION_COUNT = 60; // A numeric key with more values is divided into bins.
const BIN_COUNT = 20;
const MAX_TICK_COUNT = 60;
const MAX_CELL_COUNT = 250000;
const MAX_LABELLED_CELL_COUNT = 200;
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "star", "hourglass"];

// Plotly interprets tags and entities in every label and hover text.
function escapeLabel(text, maxLength = 200) {
  const characters = [...text];
  const shortened = characters.length > maxLength ? characters.slice(0, maxLength - 1).join("") + "…" : text;
  return shortened.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function computeMedian(sortedValues) {
  const count = sortedValues.length;
  return sortedValues[(count - 1) >> 1] / 2 + sortedValues[count >> 1] / 2;
}

function readSortedValues(metric, runs) {
  return Float64Array.from(runs, (run) => metric.values[run]).sort();
}

function formatCount(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

function isLogarithmic(sortedValues) {
  return sortedValues[0] > 0 && sortedValues.at(-1) >= 6 * sortedValues[0];
}

// Returns the levels of `key` in ascending order, each with its `runs`, a `label` and a `value`.
function groupByLevel(key, runs) {
  const groups = Map.groupBy(sortRuns(runs, key), (run) => key.values[run]);
  const levels = [...groups].map(([value, members]) => ({
    value,
    runs: members,
    label: value === null ? "(none)" : formatValue(key, value),
  }));
  if (!key.isNumeric || levels.length <= MAX_POSITION_COUNT) return levels;
  const numericLevels = levels.filter((level) => level.value !== null);
  const scale = isLogarithmic(numericLevels.map((level) => level.value)) ? Math.log : Number;
  const [low, high] = [numericLevels[0], numericLevels.at(-1)].map((level) => scale(level.value));
  const getBinIndex = (level) =>
    Math.min(BIN_COUNT - 1, Math.floor((BIN_COUNT * (scale(level.value) - low)) / (high - low)));
  const bins = [...Map.groupBy(numericLevels, getBinIndex).values()].map((members) => ({
    value: members[members.length >> 1].value,
    runs: members.flatMap((level) => level.runs),
    label: `${formatNumber(members[0].value)} to ${formatNumber(members.at(-1).value)}`,
  }));
  return [...bins, ...levels.slice(numericLevels.length)];
}

// Returns a map from each run to the index of its level.
function indexLevels(levels) {
  return new Map(levels.flatMap((level, index) => level.runs.map((run) => [run, index])));
}

// The positions are the levels' indices, so that Plotly never parses a label as a number or a date.
function createLevelAxis(key, levels) {
  const stride = Math.ceil(levels.length / MAX_TICK_COUNT);
  const tickvals = [...levels.keys()].filter((index) => index % stride === 0);
  const ticktext = tickvals.map((index) => escapeLabel(levels[index].label, 40));
  const range = [-0.5, levels.length - 0.5];
  return { title: { text: escapeLabel(key.name) }, tickvals, ticktext, range, zeroline: false, showgrid: false };
}

// Names the keys that vary within any of `groups`, since a statistic over those mixes different settings.
function formatPooledKeys(columns, groups, noun) {
  const isPooled = ({ role, values }) =>
    role === "key" && groups.some((runs) => runs.some((run) => values[run] !== values[runs[0]]));
  const names = columns.filter(isPooled).map((column) => column.name);
  return names.length ? ` The runs of a ${noun} differ in ${names.join(", ")}.` : "";
}

function drawPlot(id, traces, { xaxis, yaxis, ...layout }) {
  const axisDefaults = { automargin: true, exponentformat: "power", minorloglabels: "none", gridcolor: "#e8e8e8" };
  const axes = { xaxis: { ...axisDefaults, ...xaxis }, yaxis: { ...axisDefaults, ...yaxis } };
  const font = { family: "system-ui, sans-serif", size: 12, color: "#1a1a1a" };
  const margin = { t: 30, r: 20, b: 50, l: 70 };
  // Only the listed buttons appear. The default set has some that use the network.
  const modeBarButtons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]];
  const config = { modeBarButtons, displaylogo: false, responsive: true, typesetMath: false };
  Plotly.react(id, traces, { ...axes, font, margin, height: 440, hovermode: "closest", ...layout }, config);
}

function drawScatter({ columns, colours, modelColours, runs: filteredRuns, metric, key, colourKey, isLog }) {
  const runs = filteredRuns.filter((run) => metric.values[run] !== null);
  const isVisible = (value) => Math.abs(value) < 1e100 && (!isLog || value > 0);
  const levels = groupByLevel(key, runs);
  const levelIndices = indexLevels(levels);
  const isContinuous = key.isNumeric && levels.every((level) => level.value !== null);
  const colourLevels = colourKey ? groupByLevel(colourKey, runs) : [];
  const hasColours = colourLevels.length > 0 && colourLevels.length <= MAX_SERIES_COUNT;
  const series = hasColours ? colourLevels : [{ runs, label: "" }];
  const hasPoints = runs.length <= MAX_POINT_COUNT;
  const describedColumns = columns.filter(({ name }) => ["problem", "model", "seed", "status", "id"].includes(name));
  const describeRun = (run) =>
    [...new Set([metric, key, ...describedColumns])]
      .map((column) => escapeLabel(`${column.name}: ${formatValue(column, column.values[run])}`))
      .join("<br>");
  const allGroups = [];
  const usedColours = [];
  const traces = series.flatMap(({ runs: members, label }, seriesIndex) => {
    const color = hasColours && colourKey.name === "model" ? modelColours[label] : colours[seriesIndex % colours.length];
    const symbol = SYMBOLS[usedColours.filter((used) => used === color).length % SYMBOLS.length];
    usedColours.push(color);
    const offset = colourKey === key ? 0 : 0.6 * ((seriesIndex + 0.5) / series.length - 0.5);
    const getPosition = (levelIndex) => (isContinuous ? levels[levelIndex].value : levelIndex + offset);
    const getRunPosition = (run) => (isContinuous ? key.values[run] : getPosition(levelIndices.get(run)));
    const groups = [...Map.groupBy(sortRuns(members, key), (run) => levelIndices.get(run))].map(([index, group]) => {
      allGroups.push(group);
      const values = readSortedValues(metric, group);
      const median = computeMedian(values);
      const lines = [label, `${key.name}: ${levels[index].label}`, `median: ${formatNumber(median)}`];
      const text = [...lines, formatCount(group.length, "run")].filter(Boolean).map((line) => escapeLabel(line));
      return { x: getPosition(index), median, visibleValues: values.filter(isVisible), text: text.join("<br>") };
    });
    const common = { type: "scatter", legendgroup: String(seriesIndex), showlegend: false, hoverinfo: "text" };
    const points = hasPoints ? members.filter((run) => isVisible(metric.values[run])) : [];
    const diverged = groups.filter((group) => !isVisible(group.median) && group.median > 0);
    return [
      {
        ...common,
        name: escapeLabel(label, 40),
        showlegend: hasColours,
        mode: isContinuous ? "lines+markers" : "markers",
        x: groups.map((group) => group.x),
        y: groups.map((group) => (isVisible(group.median) ? group.median : null)),
        hovertext: groups.map((group) => group.text),
        marker: { color, symbol, size: 9 },
        line: { color, width: 1.5 },
      },
      {
        ...common,
        mode: "lines",
        hoverinfo: "skip",
        x: groups.flatMap((group) => [group.x, group.x, null]),
        y: groups.flatMap(({ visibleValues }) => [visibleValues[0] ?? null, visibleValues.at(-1) ?? null, null]),
        line: { color, width: 1 },
      },
      {
        ...common,
        mode: "markers",
        x: points.map(getRunPosition),
        y: points.map((run) => metric.values[run]),
        hovertext: points.map(describeRun),
        marker: { color, symbol, size: 5, opacity: 0.45 },
      },
      {
        ...common,
        mode: "markers",
        yaxis: "y2",
        x: diverged.map((group) => group.x),
        y: diverged.map(() => 0.98),
        hovertext: diverged.map((group) => group.text),
        marker: { color, symbol: "x", size: 9 },
      },
    ].filter((trace) => trace.x.length);
  });
  const visibleValues = readSortedValues(metric, runs).filter(isVisible);
  const xType = isLogarithmic(levels.map((level) => level.value)) ? "log" : "linear";
  const continuousAxis = { title: { text: escapeLabel(key.name) }, type: xType, zeroline: false };
  if (levels.length <= 12) {
    continuousAxis.tickvals = levels.map((level) => level.value);
    continuousAxis.ticktext = levels.map((level) => level.label);
  }
  drawPlot("scatter", traces, {
    xaxis: isContinuous ? continuousAxis : { ...createLevelAxis(key, levels), type: "linear" },
    yaxis: {
      title: { text: escapeLabel(metric.name), standoff: 12 },
      type: isLog ? "log" : "linear",
      // A range of under two decades may contain no power of ten.
      ...(visibleValues.at(-1) < 100 * visibleValues[0] && { minorloglabels: "complete" }),
    },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    showlegend: hasColours,
  });
  const hiddenCount = runs.length - visibleValues.length;
  return (
    `Large markers are medians, and bars are ranges. ` +
    (hasPoints ? "Small markers are runs." : `Filter down to ${MAX_POINT_COUNT} runs to see each.`) +
    formatPooledKeys(columns, allGroups, "median") +
    (hiddenCount
      ? ` Outside the axis, but counted in the medians: ${formatCount(hiddenCount, "run")}.` +
        " A cross at the top is an infinite median."
      : "") +
    (colourLevels.length > MAX_SERIES_COUNT ? ` Colours need at most ${MAX_SERIES_COUNT} values.` : "")
  );
}

function drawHeatmap({ columns, runs: filteredRuns, metric, xKey, yKey, statistic, isLog }) {
  const runs = filteredRuns.filter((run) => metric.values[run] !== null);
  const [xLevels, yLevels] = [groupByLevel(xKey, runs), groupByLevel(yKey, runs)];
  if (!runs.length || xLevels.length * yLevels.length > MAX_CELL_COUNT) {
    drawPlot("heatmap", [], {});
    return runs.length ? `Filter down to ${MAX_CELL_COUNT} cells.` : `No matching run has ${metric.name}.`;
  }
  const xIndices = indexLevels(xLevels);
  const cells = yLevels.flatMap((level, y) =>
    [...Map.groupBy(level.runs, (run) => xIndices.get(run))].map(([x, members]) => {
      const values = readSortedValues(metric, members);
      const value = statistic === "median" ? computeMedian(values) : values[0];
      return { x, y, members, value, z: isLog ? Math.log10(value) : value };
    }),
  );
  const createGrid = (value) => yLevels.map(() => Array(xLevels.length).fill(value));
  const [z, text, hovertext] = [createGrid(null), createGrid(""), createGrid("")];
  const finiteValues = Float64Array.from(cells, (cell) => cell.z).filter(Number.isFinite).sort();
  const [low, high] = [finiteValues[0] ?? 0, finiteValues.at(-1) ?? 0];
  const [zmin, zmax] = low < high ? [low, high] : [low - 1, high + 1];
  for (const cell of cells) {
    z[cell.y][cell.x] = Math.min(Math.max(cell.z, zmin), zmax);
    text[cell.y][cell.x] = formatNumber(cell.value, 2);
    hovertext[cell.y][cell.x] = [
      `${xKey.name}: ${xLevels[cell.x].label}`,
      `${yKey.name}: ${yLevels[cell.y].label}`,
      `${statistic}: ${formatNumber(cell.value)}`,
      formatCount(cell.members.length, "run"),
    ]
      .map((line) => escapeLabel(line))
      .join("<br>");
  }
  const tickvals = [0, 0.25, 0.5, 0.75, 1].map((fraction) => zmin + fraction * (zmax - zmin));
  const ticktext = tickvals.map((value) => formatNumber(isLog ? 10 ** value : value, 2));
  const isLabelled = xLevels.length <= 20 && xLevels.length * yLevels.length <= MAX_LABELLED_CELL_COUNT;
  const trace = {
    ...{ type: "heatmap", z, zmin, zmax, text, hovertext, hoverinfo: "text", hoverongaps: false },
    texttemplate: isLabelled ? "%{text}" : "",
    textfont: { size: 12 },
    colorscale: "Viridis",
    reversescale: true,
    colorbar: { title: { text: escapeLabel(metric.name), side: "right" }, tickvals, ticktext, outlinewidth: 0 },
  };
  drawPlot("heatmap", [trace], {
    xaxis: { ...createLevelAxis(xKey, xLevels), type: "linear" },
    yaxis: { ...createLevelAxis(yKey, yLevels), type: "linear", range: [yLevels.length - 0.5, -0.5] },
    height: Math.max(320, 160 + 16 * Math.min(yLevels.length, MAX_TICK_COUNT)),
  });
  return (
    `A cell is the ${statistic} of its runs.` +
    formatPooledKeys(columns, cells.map((cell) => cell.members), "cell") +
    (finiteValues.length < cells.length ? " Values outside the scale have the colour of its nearest end." : "")
  );
}
