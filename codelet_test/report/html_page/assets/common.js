// The scripts of this folder make up one module. Text enters the page as text nodes only, never as markup.

/** Reads what `packed` in html_report.py wrote. */
function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const commas = new Intl.NumberFormat("en").format;
const rounded = (number, digits = 4) => Number(number.toPrecision(digits));
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const titleOf = ({ label, file }) => (file ? `${label} (${file})` : label);

/** Fills a select with `items`, and calls `show` for the one at `start` and for each that is chosen later. */
function choose(select, items, title, show, start = 0) {
  select.replaceChildren();
  for (const item of items) select.add(new Option(title(item)));
  select.selectedIndex = Math.max(start, 0);
  select.onchange = () => show(items[select.selectedIndex]);
  return select.onchange();
}

async function copyCommand(button) {
  const command = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served by plain HTTP has no clipboard.
    getSelection().selectAllChildren(command);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
