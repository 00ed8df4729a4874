// Names and values come from users' data, so they only ever become text nodes.

export const byId = (id) => document.getElementById(id);

/** A new element. Children are nodes or strings; those that are null or false are left out. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}

/** Users' text, which may run from right to left without reordering what is round it. */
export const text = (value) => element("bdi", {}, value);
