// What all the charts share.
const SERIES_COLORS = 8;
const MARKERS = ["circle", "rect", "triangle", "rectRot"];
const MAX_LINES = 12;
const MAX_POINTS = 400;

// A canvas understands neither var() nor light-dark(), so an element resolves them.
function themeColor(name) {
  const probe = document.body.appendChild(element("i", { style: `color: var(--${name})` }));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

function figure(value) {
  const notation = value >= 1e4 ? "compact" : "standard";
  return value.toLocaleString("en-US", { maximumSignificantDigits: 3, notation });
}

// Sorted by x, with an even share of them if there are too many to tell apart.
function plottable(points) {
  const kept = points.filter(({ y }) => y > 0).sort((a, b) => a.x - b.x);
  const step = Math.ceil(kept.length / MAX_POINTS);
  return kept.filter((_, i) => i % step === 0 || i === kept.length - 1);
}

// A line for each provider, and a dotted one with hollow points for its unverified results.
function providerLines(results, pointOf) {
  const lines = Map.groupBy(
    results.filter((result) => result.latency !== null),
    ({ provider, status }) => (status === "pass" ? provider : `${provider} (${status})`));
  return [...lines].slice(0, MAX_LINES).map(([label, members]) => {
    const index = data.providers.indexOf(members[0].provider);
    const color = themeColor(`series-${index % SERIES_COLORS}`);
    const verified = members[0].status === "pass";
    return {
      label,
      data: plottable(members.map((member) => pointOf(member, members))),
      borderColor: color,
      backgroundColor: verified ? color : themeColor("surface"),
      borderDash: verified ? [] : [2, 3],
      borderWidth: index === 0 ? 2.5 : 1.5,
      pointStyle: MARKERS[index % MARKERS.length],
      pointRadius: 3.5,
    };
  });
}

function axis(options) {
  const color = themeColor("muted");
  return {
    ...options,
    grid: { color: themeColor("line"), drawBorder: false },
    ticks: { color, maxRotation: 0, ...options.ticks },
    title: { color, display: Boolean(options.title), text: options.title },
  };
}

// Ticks at powers of ten, or also at 2 and 5 times them if that would leave too few.
const FIGURE_AXIS = {
  type: "logarithmic",
  ticks: { callback: figure },
  afterBuildTicks(scale) {
    const digits = scale.max / scale.min > 300 ? "1" : "125";
    const round = scale.ticks.filter(({ value }) => digits.includes(value.toExponential(0)[0]));
    if (round.length > 1) scale.ticks = round;
  },
};

// A place for each name, in their order. A name may be broken into lines.
function namedAxis(name, names) {
  const places = new Map(names.map((each, i) => [each, i]));
  return {
    name,
    type: "linear",
    offset: true,
    ticks: { precision: 0, maxTicksLimit: 30, maxRotation: 60, callback: (i) => names[i]?.split("\n") },
    point: (at, y, title) => ({ x: places.get(at), y, title: () => title }),
  };
}

function plot(parent, caption, datasets, x, y) {
  const canvas = element("canvas", { role: "img", ariaLabel: `${caption} against ${x.name}` });
  parent.append(element("figure", {}, element("figcaption", {}, caption), element("div", {}, canvas)));
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const labels = { color: themeColor("text"), usePointStyle: true, boxWidth: 7, boxHeight: 7 };
  const callbacks = {
    title: ([item]) => item.raw.title(),
    label: ({ dataset, raw }) => `${dataset.label}: ${figure(raw.y)}`,
  };
  new Chart(canvas, {
    type: "line",
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: { x: axis(x), y: axis(y) },
      plugins: { legend: { position: "bottom", labels }, tooltip: { callbacks } },
    },
  });
}

// Lets the reader pick one group of the matching results, and has `draw` fill an element with its
// charts. Returns the function that filters them.
function startPicker(section, label, results, keyOf, draw) {
  const select = element("select");
  const picker = element("label", { className: "picker" }, label, select);
  const plots = element("div", { className: "plots" });
  (section.querySelector(".intro") ?? section.querySelector("h2")).after(picker, plots);
  const groups = Map.groupBy(results, keyOf);
  let matches;

  function show() {
    const keys = [...groups.keys()].filter((key) => groups.get(key).some(matches));
    const chosen = keys.includes(address.get(section.id)) ? address.get(section.id) : keys[0];
    offer(select, keys, chosen);
    picker.hidden = keys.length === 0;
    for (const canvas of plots.querySelectorAll("canvas")) Chart.getChart(canvas).destroy();
    plots.replaceChildren();
    draw(groups.get(chosen)?.filter(matches) ?? [], plots);
  }

  select.onchange = () => {
    address.set(section.id, select.value);
    show();
  };
  return (test) => {
    matches = test;
    show();
  };
}
