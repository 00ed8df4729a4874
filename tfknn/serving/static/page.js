// Sends a drawing, a picture or a row of numbers to the server, and shows the answer.
// Names come from users' data, so they only ever go into textContent.

import { Pad } from "./pad.js";

const byId = (id) => document.getElementById(id);
const WAITING = byId("message").textContent;
let newestQuestion = 0;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function showMessage(text, isError) {
  newestQuestion += 1;
  Object.assign(byId("message"), { textContent: text, hidden: false });
  byId("message").classList.toggle("error", isError);
  byId("answer").hidden = true;
}

function voteItem({ name, share }) {
  const bar = element("div", { className: "bar" });
  bar.style.width = `${100 * share}%`;
  const percent = element("span", { textContent: `${Math.round(100 * share)}%` });
  return element("li", {}, element("span", { textContent: name }), bar, percent);
}

function neighborItem({ index, distance, name, picture }) {
  return element(
    "li",
    {},
    picture && element("img", { src: picture, alt: `Training image ${index}` }),
    name && element("strong", { textContent: name }),
    element("span", { className: "quiet", textContent: `row ${index}` }),
    element("span", { className: "quiet", textContent: `distance ${distance}` }),
  );
}

function showAnswer(answer) {
  byId("message").hidden = true;
  byId("answer").hidden = false;
  byId("prediction").textContent = answer.prediction;
  byId("prediction").classList.toggle("short", answer.prediction.length < 4);
  byId("seen-figure").hidden = !answer.seen;
  if (answer.seen) byId("seen").src = answer.seen;
  byId("votes").replaceChildren(...answer.votes.map(voteItem));
  byId("neighbors").replaceChildren(...answer.neighbors.map(neighborItem));
  byId("private").hidden = answer.examples_shown;
}

async function ask(kind, body) {
  const question = ++newestQuestion;
  const answer = await fetch(`page/${kind}`, { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: "The server did not answer." }));
  if (question !== newestQuestion) return;
  if (answer.error) showMessage(answer.error, true);
  else showAnswer(answer);
}

function offerPictures() {
  byId("picture-input").hidden = false;
  const pad = new Pad(byId("pad"), (drawing) => ask("picture", drawing));
  const open = (file) => {
    if (!file) return;
    pad.show(file);
    ask("picture", file);
  };
  byId("clear").onclick = () => {
    pad.clear();
    showMessage(WAITING, false);
  };
  byId("choose").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => {
    open(target.files[0]);
    target.value = ""; // So that the same file can be chosen again.
  };
  document.onpaste = (event) => open(event.clipboardData.files[0]);
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") open(event.dataTransfer.files[0]);
  };
}

function offerNumbers(count) {
  byId("number-input").hidden = false;
  byId("number-hint").textContent =
    count === 1 ? "Enter a number" : `Enter ${count} numbers, with commas or spaces between`;
  byId("number-input").onsubmit = (event) => {
    event.preventDefault();
    const words = byId("numbers").value.split(/[\s,;[\]]+/).filter(Boolean);
    const stray = words.find((word) => !Number.isFinite(Number(word)));
    if (stray) showMessage(`"${stray}" is not a number.`, true);
    else if (words.length !== count) showMessage(`Expected ${count}; got ${words.length}.`, true);
    else ask("numbers", JSON.stringify(words.map(Number)));
  };
}

const model = await (await fetch("page/model")).json();
const { settings } = model;
const base = `v1/models/${encodeURIComponent(model.name)}`;
const facts = [`version ${model.version}`];
if (settings) {
  const rows = settings.rows.toLocaleString("en");
  facts.push(`${rows} training examples`, `k = ${settings.k}`, `${settings.metric} distance`);
  byId("trial").hidden = false;
  if (settings.convention) offerPictures();
  else offerNumbers(model.input_shape.reduce((a, b) => a * b, 1));
}
document.title = `${model.name} · tfknn`;
byId("name").textContent = model.name;
byId("summary").textContent = facts.join(" · ");
byId("endpoint").textContent = `POST /${base}:predict`;
byId("metadata").href = `${base}/metadata`;
