// Draws a run's charts, and the charts of a table's visible rows.
"use strict";

const COLOURS = ["#2f7ed8", "#e8590c", "#2f9e44", "#c2255c", "#845ef7", "#0c9aa8", "#c99700", "#868e96", "#a0522d", "#f06595"];
const MAX_CURVES = COLOURS.length;

// Plotly interprets some HTML tags in labels.
const escapeHtml = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const truncateLabel = (text) => escapeHtml(text.length > 44 ? `${text.slice(0, 43)}…` : text);
const makeTrace = (name, points) => ({
  name: truncateLabel(name), x: points.map(([x]) => x), y: points.map(([, y]) => y), mode: "lines+markers", marker: { size: 4 },
});

function drawChart(target, traces, xTitle, yTitle, xOptions = {}) {
  const getColour = (name) => getComputedStyle(document.body).getPropertyValue(name);
  const makeAxis = (text) => ({ title: { text, standoff: 6 }, gridcolor: getColour("--line"), zeroline: false, automargin: true });
  const layout = {
    xaxis: { ...makeAxis(xTitle), ...xOptions },
    yaxis: makeAxis(yTitle),
    colorway: COLOURS,
    font: { color: getColour("--text"), family: "system-ui, sans-serif" },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 10, r: 10, t: 24, b: 10 },
    legend: { orientation: "h", y: -0.2, yanchor: "top", font: { size: 11 } },
    showlegend: true,
    dragmode: false,
  };
  const toolbarOptions = { modeBarButtons: [["toImage"]], toImageButtonOptions: { format: "svg" }, displaylogo: false };
  Plotly.react(target, traces, layout, { ...toolbarOptions, responsive: true });
}

function drawBoard(board) {
  const rows = board.visibleRows.map((row) => ({
    ...JSON.parse(row.dataset.points),
    group: row.parentElement.rows[0].textContent,
    backbone: JSON.parse(row.parentElement.dataset.facets).backbone,
  }));
  const curves = document.getElementById("curves");
  if (curves) {
    const hasMixedBackbones = new Set(rows.map((row) => row.backbone)).size > 1;
    const traces = rows.filter((row) => row.curve.length).slice(0, MAX_CURVES).map((row) => ({
      ...makeTrace(row.name.split(" ")[0] + (hasMixedBackbones ? `, ${row.backbone}` : ""), row.curve),
      hovertext: `${escapeHtml(row.name)}<br>${escapeHtml(row.group)}`,
    }));
    drawChart(curves, traces, "Unseen (%)", "Seen (%)");
  }
  const costs = document.getElementById("costs");
  const costSelect = document.getElementById("cost-kind");
  const rowsWithCost = rows.filter((row) => row.costs[costSelect.value] > 0);
  const traces = [...new Set(rowsWithCost.map((row) => row.group))].map((group) => {
    const groupRows = rowsWithCost.filter((row) => row.group === group);
    return {
      ...makeTrace(group, groupRows.map((row) => [row.costs[costSelect.value], row.score])),
      mode: "markers+text",
      marker: { size: 9, opacity: groupRows.map((row) => (row.curve.length || !curves ? 1 : 0.4)) },
      text: groupRows.map((row) => (rowsWithCost.length > 30 && !row.curve.length ? "" : truncateLabel(row.name.split(" ")[0]))),
      textposition: "top center",
      textfont: { size: 10 },
      cliponaxis: false,
      hovertext: groupRows.map((row) => `${escapeHtml(row.name)}<br>${escapeHtml(row.hardware)}`),
    };
  });
  drawChart(costs, traces.slice(0, 2 * MAX_CURVES), costSelect.selectedOptions[0].text, costs.dataset.metric, { type: "log", nticks: 6, minorloglabels: "complete", exponentformat: "SI" });
}

function drawAllCharts() {
  const board = document.getElementById("board");
  if (board) drawBoard(board);
  for (const target of document.querySelectorAll("[data-chart]")) {
    const { x, y, lines } = JSON.parse(target.dataset.chart);
    drawChart(target, Object.entries(lines).map(([name, points]) => makeTrace(name, points)), x, y);
  }
}

let drawTimer;
function scheduleDraw() {  // Debounced, so that the table updates first.
  clearTimeout(drawTimer);
  drawTimer = setTimeout(drawAllCharts, 150);
}

document.querySelector(".charts").hidden = false;
document.getElementById("board")?.addEventListener("rowschange", scheduleDraw);
document.getElementById("cost-kind")?.addEventListener("input", drawAllCharts);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAllCharts);
drawAllCharts();
