// The latency of one case, commit by commit.
function startHistory(section, results) {
  const keyOf = ({ workload, shape, series, environment }) =>
    `${workload} · ${shape} · ${series} · ${environment}`;
  return startPicker(section, results, keyOf, (runs) => {
    const oldestFirst = runs.toSorted((a, b) => a.date.localeCompare(b.date));
    const commits = [...groupBy(oldestFirst, (run) => run.commit).keys()];
    const places = new Map(commits.map((commit, i) => [commit, i]));
    const pointOf = ({ commit, date, latency }) => ({
      x: places.get(commit),
      y: latency,
      title: `${commit}, ${date}`,
    });
    const commitAxis = {
      type: "linear",
      title: "commit",
      offset: true,
      ticks: { precision: 0, callback: (place) => commits[place] },
    };
    plot(section.querySelector("canvas"), providerLines(runs, pointOf), commitAxis, FIGURE_AXIS);
  });
}
