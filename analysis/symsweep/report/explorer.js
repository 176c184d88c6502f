// Connects the explorer's controls to its table and plots.
"use strict";

function startExplorer() {
  const REDRAW_DELAY_MILLISECONDS = 150;
  const getElement = (id) => document.getElementById(id);
  const data = JSON.parse(getElement("runs-data").textContent);
  const columns = data.columns.map(decodeColumn);
  const findColumn = (name) => columns.find((column) => column.name === name);
  const getSelected = (id) => findColumn(getElement(id).value);
  const metrics = columns.filter(({ role }) => role === "metric");
  const keys = columns.filter(({ role }) => role === "key" || role === "derived");

  const redrawScatter = () => {
    getElement("scatter-caption").textContent = drawScatter({
      columns,
      colours: data.colours,
      modelColours: data.modelColours,
      runs: table.runs,
      metric: getSelected("scatter-metric"),
      key: getSelected("scatter-key"),
      colourKey: getSelected("scatter-colour"),
      isLog: getElement("scatter-log").checked,
    });
  };
  const redrawHeatmap = () => {
    getElement("heatmap-caption").textContent = drawHeatmap({
      columns,
      runs: table.runs,
      metric: getSelected("heatmap-metric"),
      xKey: getSelected("heatmap-x"),
      yKey: getSelected("heatmap-y"),
      statistic: getElement("heatmap-statistic").value,
      isLog: getElement("heatmap-log").checked,
    });
  };
  const redrawPlots = () => {
    if (!metrics.length) return;
    redrawScatter();
    redrawHeatmap();
  };

  const [problem, model, seed] = ["problem", "model", "seed"].map(findColumn);
  const allRuns = [...problem.values.keys()];
  const isVarying = ({ values }, runs) => runs.some((run) => values[run] !== values[runs[0]]);
  // A key that varies among the runs of one model on one problem is an axis of the sweep, not a default.
  const modelGroups = [...Map.groupBy(allRuns, (run) => `${problem.ranks[run]} ${model.ranks[run]}`).values()];
  const sweptKeys = keys.filter((key) => key !== seed && modelGroups.some((runs) => isVarying(key, runs)));
  const candidates = [isVarying(problem, allRuns) ? problem : sweptKeys[0], model, ...sweptKeys, seed];
  const [firstKey, secondKey] = new Set([
    ...candidates.filter((key) => key && isVarying(key, allRuns)),
    ...[model, problem],
  ]);

  // The table starts with the columns that a reader needs first, since it may be wider than the window.
  const leadingColumns = [
    ...[problem, model, ...sweptKeys.slice(0, 3), seed],
    ...["status", "validation_mse", "test_mse"].map(findColumn),
  ];
  let redrawTimer;
  const table = new RunTable([...new Set([...leadingColumns, ...columns])].filter(Boolean), () => {
    clearTimeout(redrawTimer);
    redrawTimer = setTimeout(redrawPlots, REDRAW_DELAY_MILLISECONDS);
  });

  const fillSelect = (id, options, selected) =>
    getElement(id).append(...options.map(({ name }) => new Option(name, name, false, name === selected?.name)));
  for (const id of ["scatter-metric", "heatmap-metric"]) fillSelect(id, metrics, findColumn("test_mse"));
  fillSelect("scatter-key", keys, firstKey);
  fillSelect("scatter-colour", [{ name: "(none)" }, ...keys], secondKey === seed ? firstKey : secondKey);
  fillSelect("heatmap-x", keys, firstKey);
  fillSelect("heatmap-y", keys, secondKey);
  for (const control of document.querySelectorAll("#explorer label > *")) {
    control.disabled = !metrics.length;
    control.onchange = control.id.startsWith("scatter") ? redrawScatter : redrawHeatmap;
  }
  redrawPlots();
}

startExplorer();
