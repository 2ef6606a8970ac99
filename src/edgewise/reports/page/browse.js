// Searching, sorting and paging. Only one page of cases is ever in the document, which keeps it quick.

const $ = (selector, within = document) => within.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const PAGE = 24, MARGIN = [40, 36];
const collator = new Intl.Collator(undefined, { numeric: true });
const effect = ({ values }) => Math.abs(values[0] - values[2]);
const ORDERS = {
  input: () => 0,
  name: (a, b) => collator.compare(a.name, b.name),
  high: (a, b) => b.values[0] - a.values[0],
  low: (a, b) => a.values[0] - b.values[0],
  effect: (a, b) => effect(b) - effect(a),
  size: (a, b) => a.size - b.size,
};
const state = { matches: [], page: 0, motif: null, cards: [], open: null, turn: 0 };

for (const one of data.cases) {
  const names = one.picture.drawing ? [] : one.picture.nodes.map(([name]) => name);
  one.text = [one.name, one.smiles, ...names].join("\n").toLowerCase();
}

// Scores that are all positive get the whole ramp, from the lowest. Signed ones keep zero white.
// Among thousands of scores, a few extreme ones would leave all others pale, so the ends are cut.
function range(cases) {
  const scores = Float64Array.from(cases.flatMap(({ picture }) => picture.edges.map(([, , score]) => score))).sort();
  const cut = scores.length > 1000 ? Math.floor(scores.length / 100) : 0;
  const [low, high] = [scores[cut] ?? 0, scores.at(-1 - cut) ?? 0];
  const above = low < high && low > high / 50;
  return { low: above ? low : Math.min(low, 0), high: Math.max(high, 0), clipped: high < scores.at(-1) };
}
const shared = range(data.cases);

// Without a case, the scale of the page's legend.
function scaleOf(one) {
  let { low, high, clipped } = shared;
  if ($("#scale").value === "own") {
    const own = one ? range([one]) : { low: 0, high: 1 }, top = Math.max(-own.low, own.high);
    [low, high, clipped] = [shared.low < 0 || own.low < 0 ? -top : own.low, top, false];
  }
  const share = $("#threshold").value / 100;
  return { low, high, clipped, threshold: share ? low * (1 - share) + high * share : -Infinity };
}

function percent(value) {
  if (value > 0.999 || value < 0.001) return value > 0.5 ? ">99.9%" : "<0.1%";
  return `${(100 * value).toFixed(1)}%`;
}
const valueTexts = (one) => one.values.map((value) => (value === null ? "none" : one.regression ? figure(value) : percent(value)));

function card(one) {
  const element = $("#card").content.firstElementChild.cloneNode(true);
  const texts = {
    h3: one.name, ".prediction": one.prediction, ".verdict": `${data.verdicts[one.verdict]}.`, ".sentence": one.sentence,
    caption: one.measure, ".cut": one.cut, ".suspects": one.suspects, ".about": [one.known, one.smiles].filter(Boolean).join("\n"),
  };
  for (const [selector, text] of Object.entries(texts)) $(selector, element).textContent = text;
  element.classList.toggle("mistaken", one.mistaken);
  $("h3", element).title = one.name;
  $(".dot", element).classList.add(`v${one.verdict}`);
  $(".picture", element).ariaLabel = `Picture of ${one.name}`;
  element.querySelectorAll(".values tr").forEach(({ cells }, row) => {
    cells[2].textContent = valueTexts(one)[row];
    if (one.regression) return;
    const bar = cells[1].appendChild(Object.assign(document.createElement("div"), { className: "bar" }));
    bar.style.setProperty("--share", `${100 * one.values[row]}%`);
  });
  return element;
}

function repaint() {
  const scale = scaleOf();
  $("#level").textContent = figure(Math.max(scale.threshold, scale.low));
  $("#legend").replaceChildren(sheet([480, 48], ...legend(scale, data.suspects)));
  for (const shown of [...state.cards, ...(state.open ? [state.open] : [])]) {
    const parts = draw(shown.one.picture, data.size, data.kinds, scaleOf(shown.one), shown === state.open);
    $(".picture", shown.element).replaceChildren(sheet(data.size, ...parts));
  }
}

async function showPage(page) {
  const turn = ++state.turn, pages = Math.max(1, Math.ceil(state.matches.length / PAGE));
  const cases = state.matches.slice(page * PAGE, (page + 1) * PAGE);
  state.page = page;
  $("#previous").disabled = page === 0;
  $("#next").disabled = $("#onward").hidden = page === pages - 1;
  await Promise.all(cases.map(({ picture }) => prepare(picture, data.size, MARGIN)));
  if (turn !== state.turn) return; // the reader has moved on
  state.cards = cases.map((one) => ({ one, element: card(one) }));
  for (const { one, element } of state.cards) $(".picture", element).onclick = () => enlarge(one);
  repaint();
  $("#cases").replaceChildren(...state.cards.map(({ element }) => element));
  const [matches, all] = [state.matches, data.cases].map(({ length }) => length.toLocaleString("en"));
  $("#status").textContent = `${matches} of ${all} ${data.cases.length === 1 ? "case" : "cases"}${$("#cap") ? " in this report" : ""}`;
  $("#page").textContent = `Page ${page + 1} of ${pages}`;
}

function filter() {
  const [words, group, verdict] = [$("#search").value.trim().toLowerCase(), $("#group").value, $("#verdict").value];
  state.matches = data.cases
    .filter((one) => one.text.includes(words) && (group === "" || one.group === +group))
    .filter((one) => verdict === "" || (isNaN(verdict) ? one[verdict] : one.verdict === +verdict))
    .filter((one) => state.motif === null || one.motifs.includes(state.motif))
    .sort(ORDERS[$("#sort").value]);
  $("#motif").hidden = state.motif === null;
  return showPage(0);
}

async function enlarge(one) {
  await prepare(one.picture, data.size, MARGIN);
  const element = card(one), listing = $("#listing").content.cloneNode(true);
  for (const edge of one.picture.edges.toSorted((a, b) => isChosen(b) - isChosen(a) || b[2] - a[2])) {
    const row = $("tbody", listing).insertRow();
    const marks = [isChosen(edge) && "subgraph", isSuspect(edge) && "suspect"].filter(Boolean).join(", ");
    for (const text of [edgeName(one.picture, edge), marks, figure(edge[2])]) row.insertCell().textContent = text;
    row.lastChild.className = "number";
  }
  $(".facts", element).append(listing);
  Object.assign($(".picture", element), { title: "", tabIndex: -1 });
  state.open = { one, element };
  repaint();
  $("#enlarged").replaceChildren(element);
  $("#detail").showModal();
}

// A saved picture leaves the page behind, so it carries its own caption and legend.
function poster(one) {
  const [width, height] = data.size, scale = scaleOf(one), [whole, kept, removed] = valueTexts(one);
  const fitted = (y, words, size, more) => write(8, y, words, Math.min(size, (width - 16) / (1.15 * textWidth(words, 1))), more);
  const below = (y, parts) => svg("g", { transform: `translate(0 ${y})` }, ...parts);
  return sheet(
    [width, height + 124],
    svg("rect", { width: "100%", height: "100%", fill: "white" }),
    fitted(20, `${shorten(one.name, 60)}: ${one.prediction}`, 15, { "font-weight": 700 }),
    fitted(38, `${one.measure}: ${whole}; only the subgraph ${kept}; without it ${removed}`, 11),
    fitted(54, `${data.verdicts[one.verdict]}. ${one.cut}`, 11),
    below(62, draw(one.picture, data.size, data.kinds, scale, true)),
    below(height + 70, legend(scale, one.suspects)),
  );
}

async function turnTo(page) {
  await showPage(page);
  $("#browse").scrollIntoView();
}

$("#controls").onsubmit = (event) => event.preventDefault();
$("#controls").oninput = ({ target }) => (["threshold", "scale"].includes(target.id) ? repaint() : filter());
$("#previous").onclick = () => turnTo(state.page - 1);
$("#next").onclick = $("#onward").onclick = () => turnTo(state.page + 1);
$("#motif").onclick = () => ((state.motif = null), filter());
$("#close").onclick = () => $("#detail").close();
$("#detail").onclose = () => (state.open = $("#detail").open ? state.open : null);
for (const button of document.querySelectorAll("[data-save]")) {
  button.onclick = () => download(poster(state.open.one), state.open.one.name, button.dataset.save);
}
for (const button of document.querySelectorAll("[data-case]")) button.onclick = () => enlarge(data.cases[button.dataset.case]);
for (const button of document.querySelectorAll(".more")) button.onclick = () => button.remove();
for (const tile of document.querySelectorAll(".motif")) {
  const picture = data.motifs[tile.dataset.motif];
  prepare(picture, data.motifSize, [20, 28]).then(() =>
    $(".picture", tile).append(sheet(data.motifSize, ...draw(picture, data.motifSize, data.kinds))));
  $(".show", tile)?.addEventListener("click", async () => {
    state.motif = +tile.dataset.motif;
    [$("#search").value, $("#verdict").value, $("#group").value] = ["", "", tile.dataset.group];
    $("#motif").textContent = `With ${$(".name", tile).textContent} ×`;
    await filter();
    $("#browse").scrollIntoView();
  });
}
filter();
