// Operates the report's explorer as a user does, and replaces the document by its observations as JSON.
async function observeExplorer() {
  const find = (selector) => document.querySelector(selector);
  const readTexts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
  const waitForRedraw = () => new Promise((resolve) => setTimeout(resolve, 500));
  const setControl = (selector, value, eventType = "change") => {
    find(selector).value = value;
    find(selector).dispatchEvent(new Event(eventType));
  };
  const setFilter = (name, text) => setControl(`#runs input[name="${name}"]`, text, "input");
  const headings = readTexts("#runs th");
  const readColumn = (name) => readTexts(`#runs tbody td:nth-child(${headings.indexOf(name) + 1})`);
  const clickHeading = (name) => find(`#runs th:nth-child(${headings.indexOf(name) + 1}) button`).click();
  const observations = { chosen: find("#chosen").textContent, count: find("#run-count").textContent };

  clickHeading("test_mse");
  observations.ascendingIds = readColumn("id");
  observations.firstProblem = readColumn("problem")[0];
  find("#next-page").click();
  observations.ascendingIds.push(...readColumn("id"));
  clickHeading("test_mse");
  observations.descendingErrors = readColumn("test_mse");

  observations.filteredIds = [];
  for (const filters of PROBE_FILTERS) {
    for (const [name, text] of Object.entries(filters)) setFilter(name, text);
    observations.filteredIds.push(find("#runs input:invalid") ? null : readColumn("id"));
    for (const name of Object.keys(filters)) setFilter(name, "");
  }

  setControl("#scatter-key", "problem");
  setControl("#scatter-colour", "problem");
  setControl("#heatmap-x", "problem");
  await waitForRedraw();
  observations.legend = readTexts("#scatter .legendtext");
  observations.ticks = readTexts("#heatmap .xtick text");
  observations.hovers = [];
  for (const [id, point] of [["scatter", { curveNumber: 0, pointNumber: 0 }], ["heatmap", { xval: 0, yval: 0 }]]) {
    Plotly.Fx.hover(id, id === "scatter" ? [point] : point);
    observations.hovers.push(readTexts(`#${id} .hovertext`).join(""));
  }
  observations.injectedCount = document.querySelectorAll(".plot a[*|href], i, .plot tspan[style*=bold]").length;

  setControl("#scatter-metric", "train_mse");
  setControl("#scatter-key", "learning_rate");
  setControl("#scatter-colour", "model");
  setControl("#heatmap-x", "learning_rate");
  setControl("#heatmap-y", "model");
  setFilter("problem", "=pendulum");
  await waitForRedraw();
  const medianTraces = find("#scatter").data.filter((trace) => trace.showlegend);
  observations.medians = Object.fromEntries(medianTraces.map(({ name, x, y }) => [name, { x, y }]));
  observations.heatmap = { z: find("#heatmap").data[0].z, labels: readTexts("#heatmap .heatmap-label") };
  observations.heatmapCaption = find("#heatmap-caption").textContent;
  return observations;
}

observeExplorer()
  .catch((error) => ({ error: error.stack }))
  .then((observations) => {
    document.documentElement.textContent = JSON.stringify({ ...observations, pageErrors });
  });
