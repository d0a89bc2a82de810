// Describes elements as plain objects, and changes the document to match them. Only what differs is
// touched, so focus, selection and scroll outlast a refresh. Nothing here can turn text into markup.

// h describes an element, as in h("td.number", {title}, "text"). Among its properties, key identifies
// it among its siblings, style holds custom properties, and drawn is called with it after each patch.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const hasProperties = rest[0]?.constructor === Object;
  const { class: more, ...properties } = hasProperties ? rest.shift() : {};
  properties.class = [...classes, more].filter(Boolean).join(" ") || null;
  return new Shape(tag, properties, rest);
}

class Shape {
  constructor(tag, properties, children) {
    Object.assign(this, { tag, properties, children });
  }
}

// visible spells out the characters that would hide or reorder the text around them.
function visible(text) {
  return String(text).replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/g,
    (character) => "\\u" + character.charCodeAt(0).toString(16).padStart(4, "0"));
}

const identities = new WeakMap();
const applied = new WeakMap();

// patch makes parent's children match. Nested lists are flattened, and false, null and "" left out.
export function patch(parent, children) {
  const wanted = identify(children);
  const present = new Map();
  for (const child of [...parent.childNodes]) {
    if (wanted.has(identities.get(child))) present.set(identities.get(child), child);
    else child.remove();
  }
  let next = parent.firstChild;
  for (const [identity, shape] of wanted) {
    const child = present.get(identity) ?? (shape instanceof Shape ? document.createElement(shape.tag) : new Text());
    identities.set(child, identity);
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
    update(child, shape);
  }
}

// identify counts what is left out too, so that a sibling's coming and going renames no other.
function identify(children) {
  const wanted = new Map();
  const add = (child, path) => {
    if (Array.isArray(child)) child.forEach((inner, index) => add(inner, `${path}.${index}`));
    else if (child instanceof Shape) wanted.set(`${child.tag} ${child.properties.key === undefined ? path : "#" + child.properties.key}`, child);
    else if (child !== false && child != null && child !== "") wanted.set(path, child);
  };
  add(children, "");
  return wanted;
}

function update(node, shape) {
  if (!(shape instanceof Shape)) {
    const text = visible(shape);
    if (node.data !== text) node.data = text;
    return;
  }
  const { key, drawn, value, style = {}, ...attributes } = shape.properties;
  const before = applied.get(node) ?? { attributes: {}, style: {} };
  eachChange(before.attributes, attributes, (name, now) => setAttribute(node, name, now));
  eachChange(before.style, style, (name, now) => node.style.setProperty(name, now ?? ""));
  applied.set(node, { attributes, style });
  patch(node, shape.children);
  if (value !== undefined && node.value !== value) node.value = value;
  drawn?.(node);
}

function eachChange(before, now, change) {
  for (const name in { ...before, ...now }) {
    if (before[name] !== now[name]) change(name, now[name]);
  }
}

function setAttribute(element, name, value) {
  if (name.startsWith("on")) element[name] = value ?? null;
  else if (value == null || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
  else element.setAttribute(name, visible(value));
}
