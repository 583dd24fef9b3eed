// Whatever the gateway sends may be another program's text, so it only ever becomes text nodes.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const clone = (id) => $(id).content.firstElementChild.cloneNode(true);

// The tag may carry classes, as in "p.note".
export function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  node.append(...children);
  return node;
}

export const link = (href, ...children) => Object.assign(element("a", ...children), { href });

// Marks the characters that would be invisible or reorder their neighbours, and keeps them all.
export function verbatim(text) {
  const fragment = new DocumentFragment();
  String(text).split(/([\0-\x08\v\f\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069])/).forEach((part, i) => {
    if (i % 2 === 0) return part && fragment.append(part);
    const mark = fragment.appendChild(element("span.control", part));
    mark.dataset.code = part.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0");
  });
  return fragment;
}

// Long names often differ only at the end, so a node with data-tail is cut in the middle.
function split(text, tail) {
  const cut = Math.max(0, text.length - tail);
  return [element("span", verbatim(text.slice(0, cut))), element("span", verbatim(text.slice(cut)))];
}

// Unchanged text is left alone, so that a poll does not undo a selection.
export function say(node, value, tone = "") {
  const text = String(value ?? "");
  if (node.dataset.tone !== tone) node.dataset.tone = tone;
  if (node.textContent === text) return node;
  node.replaceChildren(...(node.dataset.tail ? split(text, node.dataset.tail) : [verbatim(text)]));
  if (node.matches(".clip, [data-tail]")) node.title = text;
  return node;
}

// Each value is a slot's text, or its text and tone.
export function fill(root, values) {
  for (const slot of $$("[data-slot]", root)) {
    if (slot.dataset.slot in values) say(slot, ...[values[slot.dataset.slot]].flat());
  }
  return root;
}

// Keeps one child for each item. The focused one is never moved, which would blur it.
export function reconcile(parent, items, create, update) {
  const old = new Map([...parent.children].map((node) => [node.dataset.name, node]));
  const nodes = items.map((item) => {
    const node = old.get(item.name) ?? create(item);
    node.dataset.name = item.name;
    update?.(node, item);
    return node;
  });
  if (nodes.length === old.size && nodes.every((node, i) => node === parent.children[i])) return;
  const at = nodes.findIndex((node) => node.contains(document.activeElement));
  if (at < 0) return parent.replaceChildren(...nodes);
  for (const node of old.values()) if (node !== nodes[at]) node.remove();
  nodes[at].before(...nodes.slice(0, at));
  nodes[at].after(...nodes.slice(at + 1));
}

// Each note is a title, a text and a tone. One without a text is left out.
export function showNotes(parent, notes) {
  const items = notes.filter(([, text]) => text).map(([title, text, tone]) => ({ name: title, text, tone }));
  reconcile(parent, items, ({ name }) => element("p.note", element("b", verbatim(name)), " ", element("span")), (node, { text, tone }) => {
    node.dataset.tone = tone;
    say(node.lastChild, text);
  });
}

// Unlike disabled, aria-disabled lets a button keep the focus while it works.
export function onPress(button, work) {
  button.onclick = async () => {
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    try {
      await work();
    } finally {
      button.ariaDisabled = null;
    }
  };
}

export const markCurrent = (links, isCurrent) => links.forEach((node) => (node.ariaCurrent = isCurrent(node) ? "page" : null));
