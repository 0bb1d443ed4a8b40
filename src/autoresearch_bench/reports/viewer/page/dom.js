// Builds elements, and brings the page up to date in place, so that scrolling, focus and selections last.
// Text from users and models enters the page only as text nodes and attribute values.

const isShown = (value) => value !== null && value !== undefined && value !== false && value !== "";

function withContent(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (isShown(value) || (name === "value" && value === "")) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity).filter(isShown)) node.append(child);
  return node;
}

const element = (tag, attributes, ...children) => withContent(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  withContent(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** An element whose children are built only when `key` has changed. */
function keyed(node, key, children) {
  return Object.assign(node, { key: JSON.stringify(key), build: () => withContent(node, {}, [children()]) });
}

/** A part that the templates rendered, and escaped. */
function rendered(html) {
  return keyed(element("div", {}), html, () => Object.assign(element("template", {}), { innerHTML: html }).content);
}

/** Makes `node` like `wanted`. A child whose `data-shows` differs is made anew, and so starts unscrolled. */
function patch(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue; // The reader opens and closes.
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (wanted.key && wanted.key === node.key) return;
  node.key = wanted.key;
  wanted.build?.();
  let next = node.firstChild;
  for (const child of wanted.childNodes) {
    const fits = next?.nodeName === child.nodeName && next.dataset?.shows === child.dataset?.shows;
    const own = fits ? next : node.insertBefore(child.cloneNode(), next);
    const following = next?.nextSibling ?? null;
    if (!fits) next?.remove();
    patch(own, child);
    next = following;
  }
  while (next?.nextSibling) next.nextSibling.remove();
  next?.remove();
  if (node.nodeName === "SELECT") node.value = wanted.dataset.value;
}

/** A menu that sets one field of the address, and drops the fields in `clears`. An option is [value, text]. */
function menu(label, field, value, options, clears = "") {
  const isKnown = options.some(([each]) => String(each) === String(value));
  const all = isKnown ? options : [...options, [value, `${value} (none here)`]];
  const attributes = { "aria-label": label, "data-field": field, "data-clears": clears };
  const select = element(
    "select",
    attributes,
    all.map(([value, text]) => element("option", { value }, text)),
  );
  select.dataset.value = value;
  return select;
}

const link = (fields, ...children) => element("a", { href: addressOf(fields) }, children);
const soft = (...children) => element("span", { class: "soft" }, children);
const joined = (items, separator) =>
  items.filter(isShown).flatMap((item, place) => (place ? [separator, item] : [item]));
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const trialName = (index) => (index < 0 ? "the initial program" : `trial ${index}`);
