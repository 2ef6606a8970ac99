// Pictures as SVG that stands alone: styled by attributes, so that a saved file looks as the page does.
// The user's text only ever enters as text nodes.

const INK = "#1d2530", PLAIN = "#9aa3b0", OUTLINE = "#7f2704", SUSPECT = "#6a3d9a";
// Steps of ColorBrewer's Oranges and Blues, which are told apart with any kind of colour blindness.
const WARM = [[255, 245, 235], [254, 230, 206], [253, 208, 162], [253, 174, 107], [253, 141, 60], [241, 105, 19]];
const COLD = [[247, 251, 255], [222, 235, 247], [198, 219, 239], [158, 202, 225], [107, 174, 214], [66, 146, 198]];
const HATCH = { "stroke-dasharray": "2 2", "stroke-linecap": "butt" };
const KIND_COLOURS = ["#0072b2", "#009e73", "#cc79a7", "#f0e442", "#56b4e9", "#3b3b3b"];
const KIND_CORNERS = [0, 4, 3, 5];

function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  // XML has no control characters, and one in a name would spoil a saved file.
  element.append(...children.map((child) => (typeof child === "string" ? child.replace(/\p{Cc}/gu, " ") : child)));
  return element;
}

const sheet = ([width, height], ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, "font-family": "sans-serif", "stroke-linecap": "round" }, ...children);
const write = (x, y, words, size, more = {}) => svg("text", { x, y, "font-size": size, fill: INK, ...more }, words);
const line = ([x1, y1], [x2, y2], stroke, width, more = {}, ...children) =>
  svg("line", { x1, y1, x2, y2, stroke, "stroke-width": width, ...more }, ...children);
const shorten = (words, most) => ([...words].length > most ? `${[...words].slice(0, most - 1).join("")}…` : words);
const figure = (value) => (Math.abs(value) >= 1000 && Math.abs(value) < 1e9 ? value.toFixed(0) : String(+value.toPrecision(3)));
const textWidth = (() => {
  const context = document.createElement("canvas").getContext("2d");
  context.font = "100px sans-serif";
  return (words, size) => (context.measureText(words).width * size) / 100;
})();

// `strength` runs from -1 to 1.
function colour(strength) {
  const ramp = strength < 0 ? COLD : WARM;
  const place = Math.min(Math.abs(strength), 1) * (ramp.length - 1);
  const stop = Math.min(Math.floor(place), ramp.length - 2);
  return `rgb(${ramp[stop].map((from, i) => Math.round(from + (ramp[stop + 1][i] - from) * (place - stop)))})`;
}

// `scale` is {low, high, clipped, threshold}, in scores.
const paint = (score, { low, high }) => colour(low < 0 ? score / Math.max(-low, high) : Math.max(score - low, 0) / (high - low || 1));

function legend(scale, suspects) {
  const steps = Array.from({ length: 50 }, (_, step) => {
    const score = scale.low + ((scale.high - scale.low) * (step + 0.5)) / 50;
    return svg("rect", { x: 4 + 4 * step, y: 19, width: 4.5, height: 12, fill: score < scale.threshold ? "#eceff3" : paint(score, scale) });
  });
  const mark = (x, words, ...strokes) => [...strokes.map((stroke) => line([x, 25], [x + 20, 25], ...stroke)), write(x + 31, 29, words, 12)];
  return [
    write(4, 13, "Score: higher matters more", 12),
    ...steps,
    write(4, 45, figure(scale.low), 11),
    write(204, 45, `${figure(scale.high)}${scale.clipped ? " or more" : ""}`, 11, { "text-anchor": "end" }),
    ...mark(232, "In the subgraph", [OUTLINE, 12], [colour(0.6), 9]),
    ...(suspects ? mark(384, "Suspect", [SUSPECT, 16, HATCH], [colour(0.6), 9]) : []),
  ];
}

async function unpack(drawing) {
  const bytes = Uint8Array.from(atob(drawing), (letter) => letter.charCodeAt(0));
  const source = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  return svg("g", { "pointer-events": "none" }, ...new DOMParser().parseFromString(source, "image/svg+xml").documentElement.children);
}

// The slow part, done once for a picture.
async function prepare(picture, size, margin) {
  if (picture.drawing) picture.lines ??= await unpack(picture.drawing);
  else picture.points ??= layOut(picture.nodes.length, picture.edges, size, margin);
}

const isChosen = (edge) => Boolean(edge[3] & 1), isSuspect = (edge) => Boolean(edge[3] & 2), isDirected = (edge) => Boolean(edge[3] & 4);
const edgeName = ({ nodes }, edge) => `${nodes[edge[0]][0]} ${isDirected(edge) ? "→" : "–"} ${nodes[edge[1]][0]}`;
const length = (p, q) => Math.hypot(p[0] - q[0], p[1] - q[1]);

function usualLength({ edges, points }) {
  const lengths = edges.map(([a, b]) => length(points[a], points[b])).filter(Boolean).sort((a, b) => a - b);
  return lengths[lengths.length >> 1] ?? 40;
}

function stroke({ points }, [a, b], ink, width, more = {}, ...children) {
  if (a !== b) return line(points[a], points[b], ink, width, more, ...children);
  const [cx, cy] = points[a];
  return svg("circle", { cx, cy: cy - 13, r: 12, fill: "none", stroke: ink, "stroke-width": width, ...more }, ...children);
}

// Outlines all go below the colours, so that neighbouring edges of the subgraph merge into one shape.
function bands(picture, scale, width, narrow) {
  const ranked = picture.edges.toSorted((a, b) => a[2] - b[2]);
  const band = (edge, broad) => {
    const lit = edge[2] >= scale.threshold;
    const hint = svg("title", {}, `${edgeName(picture, edge)}: ${figure(edge[2])}`);
    return stroke(picture, edge, lit ? paint(edge[2], scale) : "white", broad, lit ? { class: "lit" } : {}, hint);
  };
  const rest = ranked.filter((edge) => !isChosen(edge) && (edge[2] >= scale.threshold || isSuspect(edge)));
  const chosen = ranked.filter(isChosen);
  return [
    ...ranked.filter(isSuspect).map((edge) => stroke(picture, edge, SUSPECT, width + 11, { ...HATCH, class: "suspect" })),
    ...rest.map((edge) => band(edge, narrow)),
    ...chosen.map((edge) => stroke(picture, edge, OUTLINE, width + 2.4, { class: "chosen" })),
    ...chosen.map((edge) => band(edge, width)),
  ];
}

function arrow({ points }, [a, b], radius) {
  const [p, q] = [points[a], points[b]];
  const turn = (Math.atan2(q[1] - p[1], q[0] - p[0]) * 180) / Math.PI;
  return svg("path", { d: `M${-radius - 1} 0l-8 3.5v-7z`, fill: INK, transform: `translate(${q}) rotate(${turn})` });
}

// Kinds differ in shape as well as in colour.
function marker([cx, cy], r, kind, ...children) {
  const look = { fill: kind === null ? "#eceff3" : KIND_COLOURS[kind % KIND_COLOURS.length], stroke: INK, "stroke-width": 0.8 };
  const corners = kind === null ? 0 : KIND_CORNERS[(kind + Math.floor(kind / 12)) % KIND_CORNERS.length];
  if (!corners) return svg("circle", { cx, cy, r, ...look }, ...children);
  const points = Array.from({ length: corners }, (_, i) => (2 * Math.PI * i) / corners)
    .map((turn) => [cx + 1.25 * r * Math.sin(turn), cy - 1.25 * r * Math.cos(turn)]);
  return svg("polygon", { points: points.join(" "), ...look }, ...children);
}

// The important names first, each where it covers no node and no other name. The rest show on hovering.
function labels({ nodes, edges, points }, radius, large, [width, height]) {
  const size = large ? 8 : 12, letters = large ? 34 : 22;
  let room = large ? Infinity : 200; // in letters, so that a card does not drown in text
  const rank = nodes.map(([, , root]) => (root ? 0 : 3));
  for (const edge of edges) for (const end of edge.slice(0, 2)) rank[end] = Math.min(rank[end], isChosen(edge) || isSuspect(edge) ? 1 : 2);
  const taken = points.map(([x, y]) => [x - radius, y - radius, x + radius, y + radius]);
  return [...nodes.keys()].sort((a, b) => rank[a] - rank[b]).flatMap((node) => {
    if (room <= 0) return [];
    const words = shorten(nodes[node][0], letters), [x, y] = points[node], off = radius + (rank[node] ? 3 : 7);
    const span = textWidth(words, size) * (rank[node] ? 1 : 1.15), middle = Math.max(4, Math.min(x - span / 2, width - span - 4));
    const sides = [[x + off, y - size / 2], [x - off - span, y - size / 2]];
    const levels = [[middle, y + off], [middle, y - off - size]];
    const boxes = [...(y < height / 2 ? levels.reverse() : levels), ...(x < width / 2 ? sides.reverse() : sides)]
      .map(([left, top]) => [left, top, left + span, top + size])
      .filter((box) => box[0] >= 0 && box[2] <= width && box[1] >= 0 && box[3] <= height);
    const free = (box) => taken.every((other) => box[2] < other[0] || box[0] > other[2] || box[3] < other[1] || box[1] > other[3]);
    const box = boxes.find(free) ?? (rank[node] ? null : boxes[0]);
    if (!box) return [];
    taken.push(box);
    room -= words.length + 3;
    const look = { fill: rank[node] < 2 ? INK : "#66707e", "font-weight": rank[node] ? 400 : 700 };
    const backing = svg("rect", { x: box[0] - 1, y: box[1], width: span + 2, height: size + 1, rx: 3, fill: "white", opacity: 0.82, "pointer-events": "none" });
    return [backing, write(box[0], box[1] + 0.85 * size, words, size, look)];
  });
}

function kindKey({ nodes }, kinds, [width, height]) {
  const present = [...new Set(nodes.map(([, kind]) => kind))].filter((kind) => kind !== null).sort((a, b) => a - b);
  const entries = present.map((kind) => [kind, shorten(kinds[kind], 32)]);
  const size = Math.min(11, width / entries.reduce((sum, [, words]) => sum + textWidth(words, 1) + 2.6, 1));
  let x = size / 2;
  return entries.flatMap(([kind, words]) => {
    const entry = [marker([x + size / 2, height - 8], 0.4 * size, kind), write(x + 1.4 * size, height - 8 + size / 3, words, size)];
    x += textWidth(words, size) + 2.6 * size;
    return entry;
  });
}

// The numbers by which the list of bonds and edges.csv know the atoms, each on the side away from its bonds.
function atomNumbers({ edges, points }, usual) {
  const turns = Array.from({ length: 12 }, (_, step) => ((step + 0.5) * Math.PI) / 6);
  const middles = edges.map(([a, b]) => [0, 1].map((axis) => (points[a][axis] + points[b][axis]) / 2));
  return points.map(([x, y], atom) => {
    const others = [...middles, ...points.filter((_, other) => other !== atom)];
    const room = (spot) => Math.min(...others.map((other) => length(spot, other)));
    const spots = turns.map((turn) => [x + 0.42 * usual * Math.cos(turn), y + 0.48 * usual * Math.sin(turn)]);
    const [left, top] = spots.reduce((best, spot) => (room(spot) > room(best) ? spot : best));
    return write(left, top + 0.07 * usual, String(atom), 0.2 * usual, { fill: "#66707e", "text-anchor": "middle", class: "atom" });
  });
}

// A motif has no scores, so it is drawn without a `scale`.
function draw(picture, size, kinds, scale, large = false) {
  const usual = usualLength(picture);
  if (picture.lines) {
    const colours = scale ? bands(picture, scale, Math.min(0.52 * usual, 22), Math.min(0.24 * usual, 10)) : [];
    return [...colours, picture.lines.cloneNode(true), ...(large ? atomNumbers(picture, usual) : [])];
  }
  const { nodes, edges, points } = picture;
  const radius = Math.max(2.5, Math.min(0.16 * usual, 6.5));
  const roots = points.filter((_, node) => nodes[node][2]);
  return [
    ...edges.map((edge) => stroke(picture, edge, scale ? PLAIN : INK, scale ? 1 + 0.36 * radius * (edge[2] >= scale.threshold) : 1.5)),
    ...(scale ? bands(picture, scale, 0.8 * radius, 0.36 * radius) : []),
    ...edges.filter((edge) => isDirected(edge) && edge[0] !== edge[1]).map((edge) => arrow(picture, edge, radius + 5 * nodes[edge[1]][2])),
    ...(scale && roots.length === 2 ? [line(...roots, INK, 1.4, { "stroke-dasharray": "4 4", class: "asked" })] : []),
    ...roots.map(([cx, cy]) => svg("circle", { cx, cy, r: radius + 4.5, fill: "white", stroke: INK, "stroke-width": 2, class: "root" })),
    ...nodes.map(([name, kind], node) => marker(points[node], radius, kind, svg("title", {}, [name, kinds[kind]].filter(Boolean).join(": ")))),
    ...(scale ? labels(picture, radius, large, [size[0], size[1] - 16]) : []),
    ...kindKey(picture, kinds, size),
  ];
}

async function download(picture, name, format) {
  const { width, height } = picture.viewBox.baseVal;
  picture.setAttribute("width", width);
  picture.setAttribute("height", height);
  let file = new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" });
  if (format === "png") {
    const image = Object.assign(new Image(), { src: URL.createObjectURL(file) });
    await image.decode();
    const canvas = Object.assign(document.createElement("canvas"), { width: 4 * width, height: 4 * height });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    URL.revokeObjectURL(image.src);
    file = await new Promise((done) => canvas.toBlob(done));
  }
  const stem = name.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "").slice(0, 60) || "explanation";
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: `${stem}.${format}` }).click();
}
