// One workload at one size, model by model.
const HEADLINE_TOKENS = 4096;

function modelsKey({ workload, tokens, dtype, environmentName }) {
  return `${workload} · ${count(tokens)} tokens · ${dtype} · ${environmentName}`;
}

// A model may have settings of its own, such as a soft cap, so settings do not tell charts apart.
// Each model shows those nearest to the defaults, which come first, and names any that differ.
function drawModels(results, plots) {
  const models = [...Map.groupBy(results, ({ model }) => model).values()];
  const shown = models.flatMap((runs) => runs.filter(({ series }) => series === runs[0].series));
  const shared = shown.map(({ settings }) => settings.split(" "))
    .reduce((a, b) => a.filter((word) => b.includes(word)));
  const nameOf = ({ model, settings }) =>
    [model, ...settings.split(" ").filter((word) => word && !shared.includes(word))].join("\n");
  const modelAxis = namedAxis("model", [...new Set(shown.map(nameOf))]);
  const dots = (members, field) =>
    providerLines(members, (one) => modelAxis.point(nameOf(one), one[field], one.series))
      .map((line) => ({ ...line, showLine: false, pointRadius: 5 }));
  plot(plots, "Latency (ms)", dots(shown, "latency"), modelAxis, FIGURE_AXIS);
  const challengers = shown.filter(({ provider }) => provider !== "native");
  plot(plots, "Speed-up over native", dots(challengers, "speedup"), modelAxis, { beginAtZero: true, suggestedMax: 1 });
}

function startModels(section, results) {
  const timed = results.filter(({ model, latency }) => model !== "none" && latency !== null);
  const groups = [...Map.groupBy(timed, modelsKey).values()]
    .filter((group) => group.some(({ model }) => model !== group[0].model))
    .sort(([a], [b]) => (b.tokens === HEADLINE_TOKENS) - (a.tokens === HEADLINE_TOKENS));
  return startPicker(section, "Case", groups.flat(), modelsKey, (group, plots) => {
    section.hidden = group.length === 0;
    if (!section.hidden) drawModels(group, plots);
  });
}
