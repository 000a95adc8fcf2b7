const FILTERS = ["environment", "model", "workload", "dtype", "provider", "status"];

// Calls `show` with a test for results, now and whenever a filter changes.
function startFilters(form, results, show) {
  function apply() {
    const chosen = FILTERS.map((name) => [name, address.get(name)]).filter(([, value]) => value);
    const matches = (result) => chosen.every(([name, value]) => result[name] === value);
    for (const select of selects) select.classList.toggle("chosen", select.value !== "");
    form.querySelector("output").textContent =
      `${count(results.filter(matches).length)} of ${count(results.length)} rows`;
    show(matches);
  }

  const selects = FILTERS.map((name) => {
    const select = element("select", { name });
    const values = new Set(["", ...results.map((result) => result[name])]);
    offer(select, [...values], address.get(name), (value) => value || "all");
    select.onchange = () => {
      address.set(name, select.value);
      apply();
    };
    form.querySelector("button").before(element("label", {}, name, select));
    return select;
  });

  form.onreset = (event) => {
    event.preventDefault();
    for (const select of selects) address.set(select.name, (select.value = ""));
    apply();
  };
  apply();
}
