const PAGE_ROWS = 25;

// The same elements as row.html.
function cellElement({ text, style, note }, numeric) {
  const cell = element("td", { className: `${style} ${numeric ? "number" : ""}`.trim() });
  if (style === "command") {
    cell.append(element("code", {}, text));
    addCopyButton(cell);
  } else {
    cell.append(style === "status" ? badge(text) : text);
  }
  if (style === "command" || style === "name") cell.title = text;
  if (note) cell.append(" ", element("small", {}, note));
  return cell;
}

// Rows without a figure come last in either direction.
function sortRows(rows, textOf, numeric, descending) {
  const groups = Map.groupBy(rows, textOf);
  const { compare } = new Intl.Collator("en", { numeric: true });
  const sign = descending ? -1 : 1;
  const keys = [...groups.keys()].map((text) => ({
    text,
    value: parseFloat(text.replaceAll(",", "")),
  }));
  keys.sort((a, b) =>
    numeric
      ? Number.isNaN(a.value) - Number.isNaN(b.value) || sign * (a.value - b.value) || 0
      : sign * compare(a.text, b.text));
  return keys.flatMap(({ text }) => groups.get(text));
}

// Tells each row how much room its note takes, for where the style sheet runs it under the row.
function measureNotes(entries) {
  for (const { target, contentRect } of entries) {
    target.closest("tr").style.setProperty("--note-height", `${contentRect.height}px`);
  }
}

// Takes over a table of the page, and shows one page of its rows however many it has. Returns the
// function that filters it.
function startTable(data, { id, rows }) {
  const section = document.getElementById(id);
  const frame = section.querySelector(".scroll");
  const headers = [...frame.querySelectorAll("th")];
  const numeric = headers.map((header) => header.classList.contains("number"));
  const titles = headers.map((header) => header.textContent);
  const sortName = `sort-${id}`;
  const notes = new ResizeObserver(measureNotes);
  let matching = [];
  let sorted = [];
  let first = 0;

  const position = element("span");
  const previous = button("Previous", () => turnTo(first - PAGE_ROWS));
  const next = button("Next", () => turnTo(first + PAGE_ROWS));
  frame.after(element("p", { className: "pager" }, position, previous, next));

  function rowElement(row) {
    return element("tr", {}, ...numeric.map((is, i) => cellElement(data.cellOf(row, i), is)));
  }

  function turnTo(row) {
    if (row < 0 || (row > 0 && row >= sorted.length)) return;
    first = row;
    const end = Math.min(first + PAGE_ROWS, sorted.length);
    frame.querySelector("tbody").replaceChildren(...sorted.slice(first, end).map(rowElement));
    notes.disconnect();
    for (const note of frame.querySelectorAll("small")) notes.observe(note);
    frame.hidden = sorted.length === 0;
    previous.hidden = next.hidden = sorted.length <= PAGE_ROWS;
    position.hidden = next.hidden && !frame.hidden;
    position.textContent = frame.hidden
      ? "No row matches the filters."
      : `Rows ${count(first + 1)} to ${count(end)} of ${count(sorted.length)}`;
    // Not `disabled`, which would drop the keyboard's focus.
    previous.ariaDisabled = first === 0;
    next.ariaDisabled = end === sorted.length;
  }

  function sort() {
    const order = address.get(sortName);
    const descending = order.startsWith("-");
    const column = titles.indexOf(descending ? order.slice(1) : order);
    headers.forEach((header, i) => {
      header.ariaSort = i !== column ? null : descending ? "descending" : "ascending";
    });
    const textOf = (row) => data.cellOf(row, column).text;
    sorted = column < 0 ? matching : sortRows(matching, textOf, numeric[column], descending);
    turnTo(0);
  }

  titles.forEach((title, i) => {
    const orders = [title, `-${title}`, ""];
    if (!title.includes(" ")) headers[i].style.whiteSpace = "nowrap";
    headers[i].replaceChildren(button(title, () => {
      address.set(sortName, orders[(orders.indexOf(address.get(sortName)) + 1) % orders.length]);
      sort();
    }));
  });

  return (matches) => {
    matching = rows.filter((row) => data.anyResultOf(row, matches));
    sort();
  };
}
