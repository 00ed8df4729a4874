// The card that shows an answer or a message.

import { byId, element, text } from "./dom.js";

const card = byId("result");
const WAITING = byId("message").textContent;

/** Stops the card from shrinking, since a shorter page would scroll under the user's finger. */
function holdHeight() {
  card.style.minHeight = `${card.offsetHeight}px`;
}

// A phone's address bar changes the height alone, which is no reason to lay out anew.
let width = innerWidth;
addEventListener("resize", () => {
  if (width !== innerWidth) card.style.minHeight = "";
  width = innerWidth;
});

/** Dims the answer, which no longer belongs to the input. */
export const showStale = () => card.classList.add("stale");

export function showBusy(isBusy) {
  byId("busy").hidden = !isBusy;
  if (isBusy) showStale();
}

export function showMessage(message = WAITING, isError = false) {
  show("message");
  byId("message").textContent = message;
  byId("message").classList.toggle("error", isError);
}

export function showAnswer(answer) {
  show("answer");
  byId("results").replaceChildren(...answer.results.flatMap(result));
  byId("results").classList.toggle("several", answer.results.length > 1);
  byId("results").classList.toggle("unknown", !answer.known);
  byId("seen-figure").hidden = !answer.seen;
  if (answer.seen) byId("seen").src = answer.seen;
  byId("votes").replaceChildren(...answer.votes.map(vote));
  byId("notes").replaceChildren(...answer.notes.map((note) => element("li", {}, note)));
  const { neighbors, k } = answer;
  const part = neighbors.length < k ? ` (${neighbors.length} of ${k.toLocaleString("en")})` : "";
  byId("neighbors-title").textContent = `Nearest training examples${part}`;
  byId("neighbors").replaceChildren(answer.seen ? gallery(neighbors) : table(answer));
  byId("private").hidden = answer.examples_shown;
}

function show(id) {
  holdHeight();
  card.classList.remove("stale");
  for (const part of ["message", "answer"]) byId(part).hidden = part !== id;
}

function result({ name, value }) {
  const className = value.length < 4 ? "short" : value.length > 24 ? "long" : "";
  const term = element("dt", { className: "quiet" }, text(name));
  return [term, element("dd", { className }, text(value))];
}

function vote({ name, share }) {
  const bar = element("div", { className: "bar" });
  bar.style.width = `${100 * share}%`;
  const percent = share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
  return element("li", {}, text(name), bar, element("span", {}, percent));
}

const identity = ({ id, index }) => id ?? `row ${index}`;

function gallery(neighbors) {
  const items = neighbors.map((neighbor) =>
    element(
      "li",
      {},
      neighbor.picture && element("img", { src: neighbor.picture, alt: identity(neighbor) }),
      neighbor.labels && element("strong", {}, text(neighbor.labels.join(", "))),
      element("span", { className: "quiet" }, text(identity(neighbor))),
      element("span", { className: "quiet" }, `distance ${neighbor.distance}`),
    ),
  );
  return element("ol", {}, ...items);
}

function table({ neighbors, id_name, label_names, values, examples_shown }) {
  const columns = neighbors[0].values ? values.slice(0, neighbors[0].values.length) : [];
  const labels = examples_shown ? label_names : [];
  const cell = (tag, value) => element(tag, {}, element("div", {}, text(value)));
  const row = (first, rest, tag = "td") =>
    element("tr", {}, cell("th", first), ...rest.map((value) => cell(tag, value)));
  const head = row(id_name, [...labels, "distance", ...columns.map(([name]) => name)], "th");
  const own = row("your row", [...labels.map(() => ""), "", ...columns.map(([, value]) => value)]);
  own.className = "own";
  const rows = neighbors.map((each) =>
    row(identity(each), [...(each.labels ?? []), each.distance, ...(each.values ?? [])]),
  );
  const body = element("tbody", {}, columns.length > 0 && own, ...rows);
  const whole = element("table", {}, element("thead", {}, head), body);
  return element("div", { className: "scroller", tabIndex: 0 }, whole);
}
