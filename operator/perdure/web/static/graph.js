// Zooms, pans and searches the graphs. Each is a picture in a box that scrolls, so panning is scrolling.
//
// A live update resets every attribute to what the server sent. The zoom and the marks of a search are therefore kept
// in a style sheet, which it does not touch.

const READABLE = 0.75;
const LEGIBLE = 0.4;
const MAX_ZOOM = 2;
const ZOOM_STEP = 1.4;
const DRAG_PIXELS = 4;
const TOOL_OF_KEY = { "+": "in", "=": "in", "-": "out", 0: "fit" };

const middleOf = ({ left, top, width, height }) => ({ x: left + width / 2, y: top + height / 2 });

class Viewer {
  sheet = new CSSStyleSheet();
  zoom = 1;
  matches = [];
  match = 0;

  constructor(element) {
    this.element = element;
    this.canvas = element.querySelector(".canvas");
    this.picture = element.querySelector(".graph");
    this.chosen = this.step(".chosen")?.dataset.step;
    document.adoptedStyleSheets.push(this.sheet);
    this.listenToTools();
    this.listenToMouse();
    this.listenToTouch();
    this.restyle();
    const fitting = this.fittingZoom();
    this.zoomTo(fitting >= READABLE ? fitting : 0.9);
    this.centre(this.step(".current") ?? this.step(""));
  }

  step(selector) {
    return this.picture.querySelector(`.node${selector}`);
  }

  // Only a new choice moves the view. The run's progress never does.
  update() {
    const chosen = this.step(".chosen");
    this.restyle();
    if (chosen && chosen.dataset.step !== this.chosen && !this.isReadable(chosen)) this.show(chosen);
    this.chosen = chosen?.dataset.step;
  }

  close() {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => sheet !== this.sheet);
  }

  restyle() {
    const { width, height } = this.picture.viewBox.baseVal;
    const own = `#${CSS.escape(this.element.id)}`;
    const named = (names) => `:is(${names.map((name) => `[data-step="${CSS.escape(name)}"]`)})`;
    const marks = `
      ${own} .node:not(${named(this.matches)}) { opacity: .55; }
      ${own} ${named([this.matches[this.match] ?? ""])} .box { stroke: var(--accent); stroke-width: ${3 / this.zoom}px; }`;
    const rules = `
      ${own} { --zoom: ${this.zoom}; --far: ${Number(this.zoom < LEGIBLE)}; }
      ${own} .canvas { height: ${height}px; }
      ${own} .graph { width: ${width * this.zoom}px; height: ${height * this.zoom}px; }
      ${this.matches.length ? marks : ""}`;
    if (rules !== this.rules) this.sheet.replaceSync((this.rules = rules));
  }

  fittingZoom() {
    const { width, height } = this.picture.viewBox.baseVal;
    const padding = 2 * parseFloat(getComputedStyle(this.canvas).paddingTop);
    const room = this.canvas.getBoundingClientRect();
    return Math.min(1, Math.floor(room.width - padding) / width, Math.floor(room.height - padding) / height);
  }

  // What is at the given point of the window stays there.
  zoomTo(zoom, { x, y } = middleOf(this.canvas.getBoundingClientRect())) {
    const before = this.picture.getBoundingClientRect();
    this.zoom = Math.min(MAX_ZOOM, Math.max(zoom, Math.min(this.fittingZoom(), LEGIBLE)));
    this.restyle();
    const after = this.picture.getBoundingClientRect();
    const growth = after.width / before.width;
    this.canvas.scrollBy(after.left + (x - before.left) * growth - x, after.top + (y - before.top) * growth - y);
  }

  centre(node) {
    const [from, to] = [this.canvas, node].map((each) => middleOf(each.getBoundingClientRect()));
    this.canvas.scrollBy(to.x - from.x, to.y - from.y);
  }

  show(node) {
    if (this.zoom < READABLE) this.zoomTo(1);
    this.centre(node);
  }

  isReadable(node) {
    const [room, box] = [this.canvas, node].map((each) => each.getBoundingClientRect());
    const isInside = box.left >= room.left && box.right <= room.right && box.top >= room.top && box.bottom <= room.bottom;
    return isInside && this.zoom >= LEGIBLE;
  }

  use(tool) {
    if (tool === "current") this.show(this.step(".current"));
    else this.zoomTo({ in: this.zoom * ZOOM_STEP, out: this.zoom / ZOOM_STEP, fit: this.fittingZoom() }[tool]);
  }

  // A name matches if it has each word of the text. A whole name goes straight to its own step.
  find(text) {
    const words = text.toLowerCase().split(/\s+/).filter(Boolean);
    const names = words.length ? [...this.picture.querySelectorAll(".node")].map((node) => node.dataset.step) : [];
    this.matches = names.filter((name) => words.every((word) => name.toLowerCase().includes(word)));
    this.goToMatch(Math.max(0, this.matches.indexOf(text.trim())), words.length ? "No match" : "");
  }

  goToMatch(number, otherwise) {
    const count = this.matches.length;
    this.match = (number + count) % count;
    this.element.querySelector("output").value = count ? `${this.match + 1} of ${count}` : otherwise;
    this.restyle();
    if (count) this.show(this.matchingStep());
  }

  matchingStep() {
    return this.step(`[data-step="${CSS.escape(this.matches[this.match])}"]`);
  }

  listenToTools() {
    this.element.addEventListener("click", ({ target }) => {
      const button = target.closest("[data-tool]");
      if (button) this.use(button.dataset.tool);
    });
    this.element.addEventListener("input", ({ target }) => this.find(target.value));
    this.element.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target.type !== "search") {
        if (event.key in TOOL_OF_KEY) this.use(TOOL_OF_KEY[event.key]);
      } else if (event.key === "Enter" && this.matches.length) {
        event.preventDefault();
        this.goToMatch(this.match + (event.shiftKey ? -1 : 1));
      } else if (event.key === "ArrowDown" && this.matches.length) {
        event.preventDefault();
        this.matchingStep().focus();
      }
    });
  }

  listenToMouse() {
    const { canvas } = this;
    let held;
    let hasDragged = false;
    canvas.addEventListener("pointerdown", (event) => {
      hasDragged = false;
      const isOnAScrollbar = event.target === canvas && (event.offsetX >= canvas.clientWidth || event.offsetY >= canvas.clientHeight);
      if (event.pointerType !== "mouse" || event.button || isOnAScrollbar) return;
      held = { x: event.x, y: event.y, left: canvas.scrollLeft, top: canvas.scrollTop };
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!event.buttons) held = null;
      if (!held || (!hasDragged && Math.hypot(event.x - held.x, event.y - held.y) < DRAG_PIXELS)) return;
      hasDragged = true;
      // The click that ends a drag then goes to the canvas, and not to the step on which the drag began.
      canvas.setPointerCapture(event.pointerId);
      canvas.scrollTo(held.left + held.x - event.x, held.top + held.y - event.y);
    });
    canvas.addEventListener("pointerup", () => (held = null));
    canvas.addEventListener("dragstart", (event) => event.preventDefault());
    canvas.addEventListener("dblclick", (event) => this.zoom < READABLE && this.zoomTo(1, event));
    // A pinch on a touchpad arrives as this too, in much smaller steps than a wheel's.
    const zoomByWheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomTo(this.zoom * Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 100), event);
    };
    canvas.addEventListener("wheel", zoomByWheel, { passive: false });
  }

  listenToTouch() {
    let spread;
    const pinch = (event) => {
      if (event.touches.length !== 2) return;
      if (event.cancelable) event.preventDefault();
      const [one, other] = event.touches;
      const previous = spread;
      spread = Math.max(1, Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY));
      const between = { x: (one.clientX + other.clientX) / 2, y: (one.clientY + other.clientY) / 2 };
      if (event.type === "touchmove" && previous) this.zoomTo((this.zoom * spread) / previous, between);
    };
    for (const type of ["touchstart", "touchmove"]) this.canvas.addEventListener(type, pinch, { passive: false });
  }
}

const viewers = new Map();

function keepUp() {
  for (const [element, viewer] of viewers) {
    if (element.isConnected) viewer.update();
    else {
      viewer.close();
      viewers.delete(element);
    }
  }
  for (const element of document.querySelectorAll(".viewer")) {
    if (!viewers.has(element) && element.offsetWidth) viewers.set(element, new Viewer(element));
  }
}

new MutationObserver(keepUp).observe(document.body, { subtree: true, childList: true, attributeFilter: ["class", "open", "viewBox"] });
keepUp();
