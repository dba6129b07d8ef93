// Draws the console. Views describe what they want with h(), and render() changes the document only where it differs.
//
// Elements thus outlive a refresh, and with them focus, scrolling, selections and typed text. A string only ever
// becomes a text node, and is never parsed as HTML.
//
// A child is matched with the node that was drawn for it last time by its tag and its position, or by its tag and its
// `key` if it has one. A child that is null, undefined or false becomes an empty text node, so that it keeps its
// position. In h("p", hasError && h("strong", "Failed"), h("input")), the input is therefore always the second child,
// and keeps its element whether or not there is an error.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** From each element to the description that it was last made to match. */
const descriptions = new WeakMap();

/**
 * Describes an element, as in h("a.button.primary", {href}, "Open"). The selector is a tag with any classes, and is
 * followed by the attributes, which may be left out, and by the children. Some attributes are special:
 *
 *   key     identifies an item of a list that may be reordered
 *   class   adds to the selector's classes
 *   style   is an object of CSS properties
 *   on…     are event handlers, such as onclick
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");

  let attributes = {};
  if (isAttributes(rest[0])) attributes = rest.shift();

  if (attributes.class) classes.push(attributes.class);
  const className = classes.length > 0 ? classes.join(" ") : null;

  return {tag, attributes: {...attributes, class: className}, children: rest};
}

/** Whether an argument of h() is its attributes. A description is a plain object too, but it has a tag. */
function isAttributes(argument) {
  return argument?.constructor === Object && !argument.tag;
}

/** Makes `children` the content of the element `parent`. Each is a description, a text, or an array of children. */
export function render(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, children);

  // An element loses the focus when it is moved, as in a list that has been reordered.
  const hasLostFocus = focused !== document.activeElement && focused.isConnected;
  if (hasLostFocus) focused.focus({preventScroll: true});
}

/** Makes the child nodes of `parent` match `children`, and uses the nodes that it has wherever it can. */
function patchChildren(parent, children) {
  const unusedNodes = new Map();
  for (const [index, node] of parent.childNodes.entries()) {
    unusedNodes.set(identify(descriptions.get(node), index), node);
  }

  const nodes = children.flat(Infinity).map((child, index) => {
    const identity = identify(child, index);
    const oldNode = unusedNodes.get(identity);
    unusedNodes.delete(identity);

    if (!child?.tag) return patchText(oldNode, child);

    const element = oldNode ?? createElement(child.tag, parent);
    patchElement(element, child);
    return element;
  });

  arrangeChildren(parent, nodes);
}

/** Makes `nodes` the child nodes of `parent`, in that order. A node that is already in its place is not touched. */
function arrangeChildren(parent, nodes) {
  const wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) {
    if (!wanted.has(node)) node.remove();
  }

  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) {
      next = next.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
}

/** Returns a text that is the same for a child and for the description of the node that it may use again. */
function identify(child, index) {
  const key = child?.attributes?.key;
  if (key === undefined) return `${child?.tag} ${index}`;
  return `${child.tag} key ${key}`;
}

/** Everything inside an <svg> must be in SVG's namespace, so an element takes that of its parent. */
function createElement(tag, parent) {
  if (tag === "svg") return document.createElementNS(SVG_NAMESPACE, tag);
  return document.createElementNS(parent.namespaceURI, tag);
}

/** Returns a text node that shows `value`. That is `oldNode`, if it is a text node. */
function patchText(oldNode, value) {
  const isGap = value === null || value === undefined || value === false;
  const text = isGap ? "" : String(value);
  if (!(oldNode instanceof Text)) return new Text(text);

  // Assigning even the same text would end a selection in it.
  if (oldNode.data !== text) oldNode.data = text;
  return oldNode;
}

/** Makes an element's attributes and children match `description`. */
function patchElement(element, description) {
  const oldAttributes = descriptions.get(element)?.attributes ?? {};
  const newAttributes = description.attributes;

  // The old names are visited too, so that an attribute that is no longer given is removed.
  for (const name of Object.keys({...oldAttributes, ...newAttributes})) {
    if (oldAttributes[name] !== newAttributes[name]) setAttribute(element, name, newAttributes[name]);
  }

  descriptions.set(element, description);
  patchChildren(element, description.children);
}

/** Applies one attribute of a description, with the special cases that h() lists. Null or undefined removes it. */
function setAttribute(element, name, value) {
  if (name === "key") return;

  if (name.startsWith("on")) {
    element[name] = value;
  } else if (name === "style") {
    // The content security policy forbids the attribute `style`, but not the property.
    Object.assign(element.style, value);
  } else if (value === null || value === undefined) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value);
  }
}
