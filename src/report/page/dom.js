// Text only ever reaches the page as a text node or a property, so that it cannot become markup.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function button(label, onclick) {
  return element("button", { type: "button", onclick }, label);
}

function badge(status) {
  return element("span", { className: `badge ${status}` }, status);
}

const count = new Intl.NumberFormat("en-US").format;

const MAX_OPTIONS = 500;

// `chosen` is always among the options, however many there are.
function offer(select, values, chosen, label = (value) => value) {
  const shown = values.slice(0, MAX_OPTIONS);
  const cut = values.length - shown.length;
  if (chosen !== undefined && !shown.includes(chosen)) shown.push(chosen);
  select.replaceChildren(...shown.map((value) => new Option(label(value), value)));
  if (cut > 0) select.append(element("option", { disabled: true }, `and ${count(cut)} more`));
  select.value = chosen;
}
