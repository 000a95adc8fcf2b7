// Latency, throughput and peak memory against token count, each with its physical limit.
const MAX_GAPS = 8;
const MAX_TICKS = 8;

function tokenPoint(tokens, y) {
  return { x: tokens, y, title: () => `${count(tokens)} tokens` };
}

function limitLine(results, limit, limitOf, best) {
  const known = results.filter((result) => limitOf(result) > 0);
  const points = [...Map.groupBy(known, (result) => result.tokens)].map(([tokens, members]) =>
    tokenPoint(tokens, members.map(limitOf).reduce((a, b) => best(a, b))));
  return {
    label: limit,
    data: plottable(points),
    borderColor: themeColor("text"),
    borderDash: [5, 4],
    borderWidth: 1,
    pointRadius: 0,
    pointStyle: "line",
    order: -1,
  };
}

// Ticks at the token counts that were run, but for those too near the last to fit a label.
function tokenAxis(results) {
  const counts = [...new Set(results.map((result) => result.tokens))].sort((a, b) => a - b);
  const leastStep = (counts.at(-1) / counts[0]) ** (1 / MAX_TICKS);
  const ticks = [];
  for (const value of counts) {
    if (ticks.length === 0 || value >= leastStep * ticks.at(-1).value) ticks.push({ value });
  }
  return {
    type: "logarithmic",
    name: "token count",
    title: "tokens",
    min: counts[0] / 1.25,
    max: counts.at(-1) * 1.25,
    ticks: { callback: count, autoSkip: false },
    afterBuildTicks(scale) {
      scale.ticks = ticks;
    },
  };
}

function gapItems(results) {
  const gaps = results.filter((result) => result.latency === null);
  const items = gaps.slice(0, MAX_GAPS).map(({ status, provider, tokens, reason }) =>
    element("li", {}, badge(status), ` ${provider} at ${count(tokens)} tokens: ${reason}`));
  const cut = gaps.length - items.length;
  return cut > 0 ? [...items, element("li", {}, `And ${count(cut)} more in the tables.`)] : items;
}

function startScaling(section, results) {
  return startPicker(section, "Series", results, chartKey, (series, plots) => {
    const timed = series.some((result) => result.latency !== null);
    section.querySelector(".empty").hidden = timed;
    section.querySelector(".gaps").replaceChildren(...gapItems(series));
    if (!timed) return;
    const draw = (caption, field, limit, limitOf, best = Math.min) => {
      const pointOf = (result) => tokenPoint(result.tokens, result[field]);
      const lines = [...providerLines(series, pointOf), limitLine(series, limit, limitOf, best)];
      plot(plots, caption, lines.filter(({ data }) => data.length > 0), tokenAxis(series), FIGURE_AXIS);
    };
    draw("Latency (ms)", "latency", "floor", ({ floor }) => floor);
    draw("Throughput (tokens/s)", "throughput", "floor",
      ({ tokens, floor }) => floor && (tokens / floor) * 1000, Math.max);
    draw("Peak memory (GiB)", "memory", "inputs alone",
      ({ memory, extraMemory }) => (extraMemory === null ? null : memory - extraMemory));
  });
}
