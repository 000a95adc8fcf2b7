// The latency of one case, commit by commit. A small change shows only in the relative chart.
function startHistory(section, results) {
  return startPicker(section, "Case", results, chartKey, (runs, plots) => {
    if (runs.length === 0) return;
    const oldestFirst = runs.toSorted((a, b) => a.date.localeCompare(b.date));
    const commits = [...new Set(oldestFirst.map((run) => run.commit))];
    const commitAxis = namedAxis("commit", commits);
    const point = ({ commit, date }, y) => commitAxis.point(commit, y, `${commit}, ${date}`);
    const absolute = providerLines(runs, (run) => point(run, run.latency));
    const relative = providerLines(runs, (run, [first]) =>
      point(run, (100 * run.latency) / first.latency));
    plot(plots, "Latency (ms)", absolute, commitAxis, FIGURE_AXIS);
    const near100 = { suggestedMin: 95, suggestedMax: 105 };
    plot(plots, "Latency (% of the first commit's)", relative, commitAxis, near100);
  });
}
