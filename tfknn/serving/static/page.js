// Sets the page up for the version that is served, and again whenever that changes.

import { showMessage } from "./answer.js";
import { byId } from "./dom.js";
import { offerPictures } from "./pictures.js";
import { cancel, repeat, responses } from "./queries.js";
import { offerRow } from "./rows.js";

const POLL_MILLISECONDS = 2000;

let shown = null;

function showModel(model) {
  const base = `v1/models/${encodeURIComponent(model.name)}`;
  document.title = `${model.name} · tfknn`;
  byId("name").textContent = byId("name").title = model.name;
  byId("summary").textContent = model.facts.join(" · ");
  byId("endpoint").textContent = `POST /${base}:predict`;
  byId("metadata").href = `${base}/metadata`;
  byId("trial").hidden = !(model.pictures || model.row);
  byId("other-model").hidden = !byId("trial").hidden;
  byId("result-title").textContent = model.predicts ? "Prediction" : "Search";
  offerPictures(model.pictures);
  offerRow(model.row);
  if (columnsOf(model) === columnsOf(shown ?? model)) return repeat();
  cancel();
  showMessage("A new version is served, and it takes other input.");
}

const columnsOf = ({ row }) => JSON.stringify([row?.count, row?.fields.map(({ name }) => name)]);

async function followVersion() {
  const model = await fetch(`page/model?shown=${shown?.key ?? ""}`)
    .then((response) => response.json())
    .catch(() => ({}));
  if (model.facts && model.key !== shown?.key) {
    showModel(model);
    shown = model;
  } else if (!shown) {
    byId("summary").textContent = "Waiting for the server…";
  }
}

responses.addEventListener("answer", followVersion);
for (;;) {
  if (!document.hidden || !shown) await followVersion();
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
}
