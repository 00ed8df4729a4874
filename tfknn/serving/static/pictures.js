// Takes a drawing, or a picture that is chosen, dropped or pasted.

import { showMessage, showStale } from "./answer.js";
import { byId, element } from "./dom.js";
import { Pad } from "./pad.js";
import { ask, cancel } from "./queries.js";

const SHRUNK_SIDE = 2000;

const section = byId("picture-input");
let maxBytes;

const pad = new Pad(
  byId("pad"),
  () => {
    cancel();
    showStale();
  },
  (drawing) => ask("page/picture", drawing),
);

/** Shows the pad for a model that takes pictures, and hides it for `undefined`. */
export function offerPictures(pictures) {
  section.hidden = !pictures;
  maxBytes = pictures?.max_bytes;
  if (!pictures) pad.clear();
}

function open(file) {
  if (!file || section.hidden) return;
  pad.clear();
  // The preview comes from the server, which reads formats that browsers do not, such as TIFF.
  ask("page/picture?preview", sendable(file), async (answer, signal) => {
    if (!answer) return;
    const preview = element("img", { src: answer.preview });
    await preview.decode();
    if (!signal.aborted) pad.show(preview);
  });
}

/** The file or, if it is too large for the server, a smaller copy. */
async function sendable(file) {
  const unreadable = `“${file.name}” is a folder, or cannot be read. Give one picture file.`;
  await file.stream().getReader().read().catch(fail(unreadable));
  if (file.size <= maxBytes) return file;
  const [size, limit] = [file.size, maxBytes].map((bytes) => `${Math.round(bytes / 1e6)} MB`);
  const tooLarge = `The file has ${size}, and the limit is ${limit}. Save it smaller, or as a JPEG.`;
  const picture = await createImageBitmap(file).catch(fail(tooLarge));
  const scale = Math.min(1, SHRUNK_SIDE / Math.max(picture.width, picture.height));
  const [width, height] = [picture.width, picture.height].map((side) => Math.ceil(side * scale));
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, 0, 0, width, height);
  picture.close();
  return context.canvas.convertToBlob();
}

const fail = (message) => () => Promise.reject(new Error(message));

function drop(transfer) {
  if (section.hidden) return;
  const isFolder = transfer.items[0]?.webkitGetAsEntry()?.isDirectory;
  if (transfer.files.length === 1 && !isFolder) return open(transfer.files[0]);
  cancel();
  pad.clear();
  const many = "To label a folder or many files, use tfknn predict.";
  showMessage(`Drop one picture file. ${transfer.files.length ? many : "Save it first."}`, true);
}

byId("clear").onclick = () => {
  cancel();
  pad.clear();
  showMessage();
};
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  open(target.files[0]);
  target.value = ""; // So that the same file can be chosen again.
};
document.onpaste = (event) => open(event.clipboardData.files[0]);
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  // Text may be dropped into a field, but a dropped file must not replace the page.
  if (section.hidden && !event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop") drop(event.dataTransfer);
};
