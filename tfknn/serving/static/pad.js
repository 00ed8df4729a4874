// A canvas to draw on with a mouse, a pen or a finger.

const PEN_WIDTH = 30;

export class Pad {
  #canvas;
  #context;
  #last = null; // Where the pen is, while it is down.
  #holdsPicture = false;

  /** Calls `onStroke` with the drawing, as a PNG blob, whenever the pen lifts. */
  constructor(canvas, onStroke) {
    this.#canvas = canvas;
    this.#context = canvas.getContext("2d");
    Object.assign(this.#context, { lineWidth: PEN_WIDTH, lineCap: "round", fillStyle: "#fff" });
    this.clear();
    canvas.addEventListener("pointerdown", (event) => {
      if (!event.isPrimary || event.button !== 0) return;
      if (this.#holdsPicture) this.clear();
      canvas.setPointerCapture(event.pointerId);
      this.#last = this.#place(event);
      this.#drawTo(event);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (this.#last && event.isPrimary) this.#drawTo(event);
    });
    canvas.addEventListener("lostpointercapture", (event) => {
      if (!this.#last || !event.isPrimary) return;
      this.#last = null;
      canvas.toBlob(onStroke);
    });
  }

  clear() {
    this.#context.fillRect(0, 0, this.#canvas.width, this.#canvas.height);
    this.#holdsPicture = false;
  }

  /** Shows a picture file until the next stroke. */
  async show(file) {
    this.clear();
    // The server reads formats that browsers do not, and it reports the files that it cannot.
    const picture = await createImageBitmap(file).catch(() => null);
    if (!picture) return;
    const side = this.#canvas.width;
    const scale = side / Math.max(picture.width, picture.height);
    const [width, height] = [picture.width * scale, picture.height * scale];
    this.#context.drawImage(picture, (side - width) / 2, (side - height) / 2, width, height);
    this.#holdsPicture = true;
  }

  #place(event) {
    const scale = this.#canvas.width / this.#canvas.clientWidth;
    return [event.offsetX * scale, event.offsetY * scale];
  }

  #drawTo(event) {
    this.#context.beginPath();
    this.#context.moveTo(...this.#last);
    this.#last = this.#place(event);
    this.#context.lineTo(...this.#last);
    this.#context.stroke();
  }
}
