
// The viewer: one patient's scores and slices. patients.py writes its data.

const CANVAS_PIXELS = 480;
const viewerPart = (name) => document.getElementById(`viewer-${name}`);
const viewer = document.getElementById("viewer");
const data = JSON.parse(viewerPart("data").textContent);
let viewed = {};
let openingLink = null;

function tableOf([headings, ...rows]) {
  const line = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  const body = element("tbody", {}, ...rows.map((row) => line("td", row)));
  const table = element("table", {}, element("thead", {}, line("th", headings)), body);
  return element("div", { className: "scrolls" }, table);
}

const openFolds = { scores: true, clinical: false };
const fold = (kind, title, table) =>
  element("details", { open: openFolds[kind], className: kind }, element("summary", {}, title), tableOf(table));
const note = (...children) => element("p", { className: "note" }, ...children);

async function inflated(layer) {
  const bytes = Uint8Array.from(atob(layer.deflated), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const uncertainty = layer.uncertainty && (await inflated(layer.uncertainty));
  return { ...layer, uncertainty, voxels: new Uint8Array(await new Response(stream).arrayBuffer()) };
}

async function decoded(source) {
  if (!source) return null;
  const image = element("img", { src: source });
  await image.decode();
  return image;
}

// Per structure, its pixels and their outer edges. Pixel (x, y) covers the square from there to (x + 1, y + 1).
function shapesOf({ voxels, codes, corner: [left, top, first], shape: [width, height, depth] }, sliceNumber) {
  const z = sliceNumber - first;
  return codes.map((members) => {
    const shape = { area: new Path2D(), edge: new Path2D() };
    if (z < 0 || z >= depth) return shape;
    const isMember = new Uint8Array(256);
    for (const code of members) isMember[code] = 1;
    const holds = (x, y) =>
      x >= 0 && y >= 0 && x < width && y < height && isMember[voxels[x + width * (y + height * z)]] === 1;
    const addEdge = (x, y, across, down) => {
      shape.edge.moveTo(left + x, top + y);
      shape.edge.lineTo(left + x + across, top + y + down);
    };
    for (let y = 0; y <= height; y++) {
      for (let x = 0, start = 0; x <= width; x++) {
        const isInside = holds(x, y);
        if (isInside !== holds(x, y - 1)) addEdge(x, y, 1, 0);
        if (isInside === holds(x - 1, y)) continue;
        addEdge(x, y, 0, 1);
        if (isInside) start = x;
        else shape.area.rect(left + start, top + y, x - start, 1);
      }
    }
    return shape;
  });
}

// A square canvas that shows a crop in true proportions.
class Panel {
  constructor(picture, [left, top, width, height, barMm]) {
    const [pixelWidth, pixelHeight] = picture.pixel;
    this.scale = CANVAS_PIXELS / Math.max(width * pixelWidth, height * pixelHeight);
    this.barMm = barMm;
    this.colours = picture.structures.map(([, colour]) => colour);
    this.matrix = new DOMMatrix()
      .translate(CANVAS_PIXELS / 2, CANVAS_PIXELS / 2)
      .scale(this.scale * pixelWidth, this.scale * pixelHeight)
      .translate(-left - width / 2, -top - height / 2);
    this.canvas = element("canvas", { width: CANVAS_PIXELS, height: CANVAS_PIXELS, role: "img" });
    this.pen = Object.assign(this.canvas.getContext("2d"), { fillStyle: data.ground, lineCap: "round" });
    this.pen.fillRect(0, 0, CANVAS_PIXELS, CANVAS_PIXELS);
  }

  placed(path) {
    const moved = new Path2D();
    moved.addPath(path, this.matrix);
    return moved;
  }

  stroke(path, strokeStyle, lineWidth) {
    Object.assign(this.pen, { strokeStyle, lineWidth }).stroke(path);
  }

  addImage(image, [left, top, width, height]) {
    this.pen.setTransform(this.matrix);
    this.pen.drawImage(image, left, top, width, height);
    this.pen.resetTransform();
  }

  // The brighter the magenta, the less certain.
  addUncertainty({ voxels, corner: [left, top, first], shape: [width, height, depth] }, sliceNumber) {
    const z = sliceNumber - first;
    if (z < 0 || z >= depth) return;
    const pixels = new ImageData(width, height);
    const plane = voxels.subarray(z * width * height, (z + 1) * width * height);
    plane.forEach((level, at) => pixels.data.set([255, 0, 255, level], 4 * at));
    const image = element("canvas", { width, height });
    image.getContext("2d").putImageData(pixels, 0, 0);
    this.pen.imageSmoothingEnabled = false;
    this.addImage(image, [left, top, width, height]);
  }

  addStructures(shapes, trueShapes) {
    // The first come last: the ventricles share their outlines with the myocardium.
    for (const [at, { area, edge }] of [...shapes.entries()].reverse()) {
      Object.assign(this.pen, { fillStyle: `${this.colours[at]}40` }).fill(this.placed(area));
      this.stroke(this.placed(edge), this.colours[at], 3);
    }
    for (const { edge } of trueShapes) this.stroke(this.placed(edge), "#fff", 1.5);
  }

  addMark(structure, x, y) {
    const centre = this.matrix.transformPoint({ x: x + 0.5, y: y + 0.5 });
    const diamond = new Path2D(`M${centre.x},${centre.y - 26} l26,26 l-26,26 l-26,-26 Z`);
    this.stroke(diamond, data.ground, 8);
    this.stroke(diamond, this.colours[structure], 4);
  }

  addScaleBar() {
    if (!this.barMm) return;
    Object.assign(this.pen, { fillStyle: "#fff", font: "34px sans-serif", shadowColor: "#000", shadowBlur: 6 });
    this.pen.fillRect(12, CANVAS_PIXELS - 16, this.barMm * this.scale, 5);
    this.pen.fillText(`${this.barMm} mm`, 12, CANVAS_PIXELS - 24);
  }
}

function sliceOf(picture, layers, slice, image) {
  const trueShapes = layers[0].isReference ? shapesOf(layers[0], slice.number) : [];
  const panels = layers.map((layer, at) => {
    const panel = new Panel(picture, viewerPart("zoom").checked ? picture.heart : slice.crop);
    if (image) panel.addImage(image, slice.crop);
    if (layer.uncertainty && viewerPart("uncertainty").checked) {
      panel.addUncertainty(layer.uncertainty, slice.number);
      panel.addStructures([], trueShapes);
    } else {
      panel.addStructures(shapesOf(layer, slice.number), layer.isReference ? [] : trueShapes);
    }
    if (at === 0) panel.addScaleBar();
    for (const [structure, x, y, z] of layer.marks) if (z === slice.number) panel.addMark(structure, x, y);
    panel.canvas.ariaLabel = `${layer.name} ${slice.title}`;
    const caption = element("div", {}, slice.captions[at]);
    return element("div", { className: "panel" }, element("div", {}, layer.name), panel.canvas, caption);
  });
  const className = slice.number === viewed.slice ? "slice wanted" : "slice";
  const title = element("strong", {}, slice.title);
  return element("div", { className }, title, element("div", { className: "panels" }, ...panels));
}

async function slicesOf(picture) {
  const layers = await Promise.all(picture.layers.map(inflated));
  const images = await Promise.all(picture.slices.map((slice) => decoded(slice.image)));
  const isLarge = viewerPart("large").checked || picture.slices.length === 1;
  const grid = element("div", { className: isLarge ? "slices large" : "slices" });
  grid.style.setProperty("--panels", layers.length);
  grid.append(...picture.slices.map((slice, at) => sliceOf(picture, layers, slice, images[at])));
  const warning = viewerPart("zoom").checked ? " With “Heart only”, strays may lie outside the crop." : "";
  const key = viewerPart("uncertainty").checked ? " Magenta is entropy: the brighter, the nearer to even odds." : "";
  return [note(data.note + warning + key), grid];
}

function howToShow(patient, frame) {
  const name = frame === undefined ? patient : `${patient}_frame${frame}`;
  if (!data.hasShow) return [note(data.noSlices)];
  const quoted = /^[\w.-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
  const command = `acdc-score show SUBMISSION... REFERENCE --case ${quoted} -o slices.png`;
  return [note(`${data.noSlices} To draw these: `, element("code", {}, command))];
}

// In the order of the table of patients, as it is sorted and filtered.
function neighbour(step) {
  const links = all(".register tr:not([hidden]) [data-patient]");
  const order = [...new Set(links.map((link) => Number(link.dataset.patient)))];
  return order[order.indexOf(viewed.patient) + step];
}

// A frame that the page has no room for must not open another in its place.
function caseOf(patient, phase) {
  const frame = /^frame (\d+)$/.exec(phase)?.[1];
  const lacking = frame && { phase, frame: Number(frame), scores: [[]] };
  return patient.cases.find((each) => each.phase === phase) ?? lacking ?? patient.cases[0];
}

// Steps through the frames that the page holds, round the cycle.
function frameControls(patient, shown) {
  const frames = patient.cases.filter((each) => "frame" in each);
  if ("frame" in shown && !frames.includes(shown)) frames.push(shown);
  if (!frames.length) return [];
  const at = frames.indexOf(shown);
  const open = ({ phase }) => view({ patient: viewed.patient, phase, slice: viewed.slice });
  const options = frames.map((each) => new Option(each.phase, each.phase, false, each === shown));
  const menu = element("select", { id: "viewer-frame", ariaLabel: "Frame" }, ...(at < 0 ? [new Option("frame…", "")] : []), ...options);
  menu.onchange = () => open({ phase: menu.value });
  const stepper = (name, sign, to) =>
    element("button", { id: `viewer-${name.toLowerCase()}`, ariaLabel: `${name} frame`, onclick: () => open(to) }, sign);
  return [stepper("Earlier", "‹", frames.at(Math.max(at, 0) - 1)), menu, stepper("Later", "›", frames[(at + 1) % frames.length])];
}

function fillBar(patient, shown) {
  viewerPart("patient").textContent = patient.name;
  const phaseButton = ({ phase }) =>
    element("button", { ariaPressed: phase === shown.phase, onclick: () => view({ patient: viewed.patient, phase }) }, phase);
  const phases = patient.cases.filter((each) => each.phase && !("frame" in each));
  viewerPart("phases").replaceChildren(...phases.map(phaseButton), ...frameControls(patient, shown));
  const keyEntry = ([name, colour]) => element("span", {}, element("b", { style: `color: ${colour}` }, "■"), name);
  viewerPart("key").replaceChildren(...(shown.picture?.structures ?? []).map(keyEntry));
  for (const name of ["zoom", "large"]) viewerPart(name).parentElement.hidden = !shown.picture;
  viewerPart("uncertainty").parentElement.hidden = !shown.picture?.layers.some((layer) => layer.uncertainty);
  for (const [name, step] of [["previous", -1], ["next", 1]]) {
    viewerPart(name).disabled = neighbour(step) === undefined;
    viewerPart(name).onclick = () => view({ patient: neighbour(step), phase: "frame" in shown ? "" : shown.phase });
  }
}

async function view(place) {
  viewed = place;
  const patient = data.patients[place.patient];
  const shown = caseOf(patient, place.phase);
  const slices = shown.picture ? await slicesOf(shown.picture) : howToShow(patient.name, shown.frame);
  if (viewed !== place) return; // the reader has moved on
  const body = viewerPart("body");
  for (const details of all("details", body)) openFolds[details.className] = details.open;
  openFolds.clinical ||= Boolean(place.showsMeasures);
  const clinical = patient.clinical.length ? [fold("clinical", "Clinical measures", patient.clinical)] : [];
  fillBar(patient, shown);
  body.replaceChildren(fold("scores", data.scoresTitle ?? `Scores ${shown.phase}`, shown.scores), ...clinical, ...slices);
  if (!history.state?.isViewing) history.pushState({ isViewing: true }, "");
  setViewing(true);
  all(".scrolls", body).forEach(keepNumbersWhole);
  const wanted = body.querySelector(place.showsMeasures ? ".clinical" : ".wanted");
  place.showsMeasures = false; // the reader may fold them again
  body.scrollTop = wanted ? wanted.offsetTop - (body.clientHeight - wanted.offsetHeight) / 2 : 0;
}

// The page gets narrower beside the viewer, and the link that opened it must not jump away.
function setViewing(isViewing) {
  const top = openingLink.getBoundingClientRect().top;
  viewer.hidden = !isViewing;
  document.body.classList.toggle("viewing", isViewing);
  scrollBy(0, openingLink.getBoundingClientRect().top - top);
  if (isViewing) {
    // The keys that scroll must reach the slices, and not the page behind them.
    const focused = document.activeElement;
    if (!viewer.contains(focused) || focused.disabled) viewerPart("body").focus({ preventScroll: true });
    return;
  }
  openingLink.focus({ preventScroll: true });
  viewed = { ...viewed }; // a case that is still loading must not open the viewer again
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-patient]");
  if (!link) return;
  event.preventDefault();
  openingLink = link;
  viewerPart("zoom").checked = false; // or the stray that the link leads to could be hidden
  const { patient, phase, slice, measures } = link.dataset;
  view({ patient: Number(patient), phase, slice: Number(slice), showsMeasures: measures !== undefined });
});

// The viewer is a step in the history, so that Back closes it.
function closeViewer() {
  if (history.state?.isViewing) history.back();
  else setViewing(false);
}

if (history.state?.isViewing) history.replaceState(null, ""); // the page was loaded again
addEventListener("popstate", () => openingLink && viewer.hidden === Boolean(history.state?.isViewing) && setViewing(viewer.hidden));
addEventListener("keydown", (event) => event.key === "Escape" && !viewer.hidden && closeViewer());
viewer.querySelector(".bar").addEventListener("keydown", (event) => {
  if (/^(Arrow(Up|Down)|Page(Up|Down)|Home|End)$/.test(event.key)) viewerPart("body").focus({ preventScroll: true });
});
viewer.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: "earlier", ArrowRight: "later" }[event.key];
  if (step && !event.altKey && !event.metaKey && event.target.tagName !== "SELECT") viewerPart(step)?.click();
});
viewerPart("close").onclick = closeViewer;
for (const name of ["zoom", "large", "uncertainty"]) viewerPart(name).onchange = () => view({ ...viewed });
