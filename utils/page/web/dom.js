// Making elements. Text from a trace only ever becomes a text node: the page's policy forbids
// markup from strings.

const byId = id => document.getElementById(id);

// `spec` is a tag and classes, as in "span.name.soft". Children that are false are skipped.
function make(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split('.');
  const node = document.createElement(tag);

  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  fill(node, ...children);
  return node;
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter(Boolean));
}

// From pairs of a label and a value. Those that are false are skipped.
function makeFacts(facts) {
  return make(
    'dl',
    {},
    facts
      .filter(Boolean)
      .flatMap(([label, value]) => [make('dt', {}, label), make('dd', {}, value)]),
  );
}

// A line of text with buttons, each a label, an action and perhaps a name, after it.
function makeToolbar(note, buttons) {
  return make(
    'div.toolbar',
    {},
    note,
    buttons.map(([label, click, title = label]) =>
      make('button', { click, title, 'aria-label': title }, label),
    ),
  );
}

// A description, here and elsewhere, is { title, facts, fn }; the last may be left out.
function showTooltip(event, description) {
  const tooltip = byId('tooltip');

  tooltip.hidden = !description;
  if (!description) return;
  fill(
    tooltip,
    make('b', {}, description.fn >= 0 && makeSwatch(description.fn), description.title),
    makeFacts(description.facts),
  );
  tooltip.style.left = '0';

  const below = event.clientY + 18;
  const fits = below + tooltip.offsetHeight < innerHeight;

  tooltip.style.top = `${fits ? below : Math.max(0, event.clientY - 8 - tooltip.offsetHeight)}px`;
  tooltip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tooltip.offsetWidth - 4)}px`;
}

let toastTimer;

function showToast(text) {
  fill(byId('toast'), text);
  byId('toast').hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => {
    byId('toast').hidden = true;
  }, 4000);
}
