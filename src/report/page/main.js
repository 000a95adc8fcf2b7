const data = readData(document.getElementById("data").textContent);

const charts = [
  startScaling(document.getElementById("charts"), data.latest),
  startModels(document.getElementById("models"), data.latest),
];
if (data.history.length > 0) {
  charts.push(startHistory(document.getElementById("history"), data.history));
}
const tables = data.tables.map((table) => startTable(data, table));
document.querySelectorAll("dd.command").forEach(addCopyButton);

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
let currentFilter;

function drawCharts() {
  for (const show of charts) show(currentFilter);
}

document.documentElement.style.colorScheme = address.get("theme");
systemIsDark.onchange = drawCharts;
document.getElementById("theme").onclick = () => {
  const wasDark = address.get("theme") ? address.get("theme") === "dark" : systemIsDark.matches;
  address.set("theme", wasDark ? "light" : "dark");
  document.documentElement.style.colorScheme = address.get("theme");
  drawCharts();
};

startFilters(document.getElementById("filters"), [...data.latest, ...data.pending], (matches) => {
  currentFilter = matches;
  for (const show of tables) show(matches);
  drawCharts();
});
