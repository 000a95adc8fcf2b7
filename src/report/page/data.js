// Unpacks what script_data in html.cpp wrote. There, a text is an index into one list.
const TEXT_FIELDS = [
  "environment", "environmentName", "model", "workload", "dtype", "provider", "status", "reason",
  "series", "settings", "commit", "date",
];
const NUMBER_FIELDS = [
  "tokens", "latency", "speedup", "throughput", "floor", "memory", "extraMemory",
];

function readData(json) {
  const lines = json.split("\n").map((line) => JSON.parse(line));
  const texts = lines.pop();
  const lists = Object.groupBy(lines, ([list]) => texts[list]);
  const { latest = [], past = [], pending = [], ...tables } = lists;

  function readResult([, ...packed]) {
    const result = {};
    TEXT_FIELDS.forEach((field, i) => (result[field] = texts[packed[i]]));
    NUMBER_FIELDS.forEach((field, i) => (result[field] = packed[TEXT_FIELDS.length + i]));
    return result;
  }

  const parts = [latest, past, pending].map((part) => part.map(readResult));
  const all = parts.flat();
  return {
    latest: parts[0],
    history: parts[1],
    pending: parts[2],
    // A provider's place here gives it one colour in every chart.
    providers: [...new Set(["fused", "native", ...all.map((result) => result.provider)])],
    tables: Object.entries(tables).map(([id, rows]) => ({ id, rows })),
    anyResultOf: ([, sources], test) => sources.some((index) => test(all[index])),
    cellOf(row, column) {
      const [text, style = "", note = ""] = [row[column + 2]].flat().map((i) => texts[i]);
      return { text, style, note };
    },
  };
}

// What tells one chart from another.
function chartKey({ workload, series, environmentName }) {
  return `${workload} · ${series} · ${environmentName}`;
}
