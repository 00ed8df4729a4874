// Takes a row of a table, field by field or pasted whole. The server reads the text.

import { showMessage, showStale } from "./answer.js";
import { byId, element, text } from "./dom.js";
import { ask, cancel } from "./queries.js";

let controls = new Map(); // From a column's name to its input or select.

/** Builds the form, and keeps what was typed for the same names. Hides it for `undefined`. */
export function offerRow(row) {
  byId("row-input").hidden = !row;
  if (!row) return;
  const typed = values();
  controls = new Map();
  byId("fields").replaceChildren(...row.fields.map((field, n) => labelled(field, n, row.nullable)));
  fill(typed);
  byId("fields-form").hidden = !row.fields.length;
  byId("fields-hint").hidden = !row.nullable;
  if (!row.fields.length) byId("paste").open = true;
  const count = `${row.count.toLocaleString("en")} ${row.count === 1 ? "value" : "values"}`;
  byId("field-count").textContent = count;
  const header = row.named ? " Put the header line above them to match by name." : "";
  byId("paste-hint").textContent = `${count}, with commas, tabs or spaces between.${header}`;
}

function labelled({ name, is_text, categories }, number, nullable) {
  let control, suggestions;
  if (categories) {
    const options = categories.map((category) => new Option(category, category));
    control = element("select", {}, new Option("", ""), ...options);
  } else {
    // Not type="number", which drops what it cannot read, and so turns a typo into a missing value.
    const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: false, dir: "auto" };
    control = element("input", { ...plain, required: !nullable, enterKeyHint: "go" });
    control.placeholder = is_text ? "text" : "number";
    if (is_text) suggestions = suggest(control, name, `suggestions-${number}`);
  }
  controls.set(name, control);
  control.ariaLabel = name;
  return element("label", {}, element("span", {}, text(name)), control, suggestions);
}

/** A list of the column's categories that match what is typed. */
function suggest(input, column, id) {
  const list = element("datalist", { id });
  input.setAttribute("list", id);
  input.onfocus = input.oninput = async () => {
    const typed = input.value;
    const found = await fetch(`page/categories?${new URLSearchParams({ column, typed })}`)
      .then((response) => response.json())
      .catch(() => ({}));
    if (typed !== input.value) return;
    list.replaceChildren(...(found.categories ?? []).map((value) => new Option(value, value)));
  };
  return list;
}

const values = () => [...controls].map(([name, control]) => [name, control.value]);

function fill(pairs) {
  for (const [name, value] of pairs) {
    const control = controls.get(name);
    if (!control) continue;
    control.value = value;
    if (control.options && control.value !== value) control.add(new Option(value, value, false, true));
  }
}

function submit(event, query) {
  event.preventDefault();
  let first = true; // A new version repeats the query, which must not move the page.
  ask("page/row", JSON.stringify(query), (answer) => {
    if (answer && query.text) fill(answer.values);
    if (first) byId(answer ? "results" : "message").scrollIntoView({ block: "nearest" });
    first = false;
  });
}

byId("fields-form").onsubmit = (event) => submit(event, { values: Object.fromEntries(values()) });
byId("paste-form").onsubmit = (event) => submit(event, { text: byId("pasted").value });
byId("fields-form").onreset = () => {
  cancel();
  showMessage();
};
byId("row-input").oninput = () => {
  cancel();
  showStale();
};
