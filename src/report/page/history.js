// The latency of one case, commit by commit. A small change shows only in the relative chart.
function startHistory(section, results) {
  return startPicker(section, results, chartKey, (runs) => {
    const oldestFirst = runs.toSorted((a, b) => a.date.localeCompare(b.date));
    const commits = [...new Set(oldestFirst.map((run) => run.commit))];
    const commitAxis = namedAxis(commits);
    const point = ({ commit, date }, y) => commitAxis.point(commit, y, `${commit}, ${date}`);
    const absolute = providerLines(runs, (run) => point(run, run.latency));
    const relative = providerLines(runs, (run, [first]) =>
      point(run, (100 * run.latency) / first.latency));
    const canvases = section.querySelectorAll("canvas");
    plot(canvases[0], absolute, commitAxis, FIGURE_AXIS);
    plot(canvases[1], relative, commitAxis, { suggestedMin: 95, suggestedMax: 105 });
  });
}
