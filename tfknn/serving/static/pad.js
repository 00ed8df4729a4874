// A canvas to draw on with a mouse, a pen or a finger.

const PEN_WIDTH = 30;

export class Pad {
  #canvas;
  #context;
  #last = null; // Where the pen is, while it is down.
  #holdsPicture = false;

  /** Calls `onPenDown`, and `onPenUp` with a promise of the drawing as a PNG blob. */
  constructor(canvas, onPenDown, onPenUp) {
    this.#canvas = canvas;
    this.#context = canvas.getContext("2d");
    Object.assign(this.#context, { lineWidth: PEN_WIDTH, lineCap: "round", fillStyle: "#fff" });
    this.clear();
    canvas.addEventListener("pointerdown", (event) => {
      if (!event.isPrimary || event.button !== 0) return;
      // Within a selection the browser would start to drag it, and cancel the stroke.
      getSelection().removeAllRanges();
      event.preventDefault();
      if (this.#holdsPicture) this.clear();
      canvas.setPointerCapture(event.pointerId);
      this.#last = this.#position(event);
      this.#drawTo(event);
      onPenDown();
    });
    canvas.addEventListener("pointermove", (event) => {
      if (this.#last && event.isPrimary) this.#drawTo(event);
    });
    // A quick stroke would otherwise count as a fling, which swallows the next tap.
    canvas.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false });
    for (const type of ["pointerup", "pointercancel"]) {
      canvas.addEventListener(type, (event) => {
        if (!this.#last || !event.isPrimary) return;
        this.#last = null;
        onPenUp(new Promise((resolve) => canvas.toBlob(resolve)));
      });
    }
  }

  clear() {
    this.#context.fillRect(0, 0, this.#canvas.width, this.#canvas.height);
    this.#holdsPicture = false;
    this.#last = null;
  }

  /** Shows a decoded image until the next stroke. */
  show(image) {
    this.clear();
    const side = this.#canvas.width;
    const scale = side / Math.max(image.width, image.height);
    const [width, height] = [image.width * scale, image.height * scale];
    this.#context.drawImage(image, (side - width) / 2, (side - height) / 2, width, height);
    this.#holdsPicture = true;
  }

  #position(event) {
    const box = this.#canvas.getBoundingClientRect();
    const scale = this.#canvas.width / box.width;
    return [(event.clientX - box.left) * scale, (event.clientY - box.top) * scale];
  }

  #drawTo(event) {
    this.#context.beginPath();
    this.#context.moveTo(...this.#last);
    this.#last = this.#position(event);
    this.#context.lineTo(...this.#last);
    this.#context.stroke();
  }
}
