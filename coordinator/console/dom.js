// Views describe what they want with h(), and render() changes the document only where it differs. Elements thus
// outlive a refresh, and with them focus, scrolling, selections and typed text. A string only ever becomes a text node.

const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap(); // from an element to the description that it was last made to match

/**
 * Describes an element, as h("a.button.primary", {href}, "Open"). The attributes may be left out. Among them, `key`
 * identifies an item of a list that may be reordered, `style` is a map, and `on…` are handlers.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object && !rest[0].tag ? rest.shift() : {};
  const className = [...classes, attributes.class].filter(Boolean).join(" ") || null;
  return {tag, attributes: {...attributes, class: className}, children: rest};
}

/** Makes `children` the content of `parent`. Arrays are flattened, and null, undefined and false leave a gap. */
export function render(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, children);
  if (focused !== document.activeElement && focused.isConnected) focused.focus({preventScroll: true}); // it was moved
}

function patchChildren(parent, children) {
  const old = new Map([...parent.childNodes].map((node, index) => [identify(drawn.get(node), index), node]));
  const nodes = children.flat(Infinity).map((child, index) => {
    const identity = identify(child, index);
    const node = old.get(identity);
    old.delete(identity);
    return child?.tag ? patchElement(node ?? create(child.tag, parent), child) : patchText(node, child);
  });
  const wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function identify(child, index) {
  const key = child?.attributes?.key;
  return `${child?.tag} ${key === undefined ? index : `key ${key}`}`;
}

function create(tag, parent) {
  return document.createElementNS(tag === "svg" ? SVG : parent.namespaceURI, tag);
}

function patchText(node, value) {
  const text = value === false ? "" : String(value ?? "");
  if (!(node instanceof Text)) return new Text(text);
  if (node.data !== text) node.data = text;
  return node;
}

function patchElement(element, description) {
  const before = drawn.get(element)?.attributes ?? {};
  for (const name in {...before, ...description.attributes}) {
    if (before[name] !== description.attributes[name]) setAttribute(element, name, description.attributes[name]);
  }
  drawn.set(element, description);
  patchChildren(element, description.children);
  return element;
}

function setAttribute(element, name, value) {
  if (name === "key") return;
  if (name.startsWith("on")) element[name] = value;
  else if (name === "style") Object.assign(element.style, value); // the security policy forbids the attribute
  else if (value === null || value === undefined) element.removeAttribute(name);
  else element.setAttribute(name, value);
}
