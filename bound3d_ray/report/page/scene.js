// A scene's page, which the address names after its `#`, with any confusion cell after a `/`.
const colours = new Map(data.colours), byId = new Map(scenes.map((scene) => [scene.id, scene]));
const LAYERS = ["colour", "boundaries", "labels", "confidence", "truth", "errors"];
const GREY = "#cdcdcd";
let open = null, layer = "labels", scrolled = 0, cell = "", cameFrom = null;

function named(name, ...more) {
  const swatch = make("i", { className: "swatch" });
  swatch.style.background = colours.get(name) ?? GREY;
  return name ? make("span", {}, swatch, name, ...more) : "";
}

function drawn(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// A mark is drawn faintly where neither side sees it.
function mark(pixels, kind, title, radius, fill, text) {
  const anywhere = pixels.some(([, , seen]) => seen);
  return pixels.flatMap(([x, y, seen], side) => seen || !anywhere
    ? drawn("g", { class: seen ? kind : `${kind} covered`, transform: `translate(${x + side * data.width} ${y})` },
      drawn("title", {}, title), drawn("circle", { r: radius, fill }), drawn("text", { y: 4 }, text))
    : []);
}

function fill(id, rows) {
  find(id).hidden = !rows.length;
  find(`${id} :is(tbody, ul)`).replaceChildren(...rows);
}

function showLayer(facts, chosen) {
  layer = chosen;
  find("#stage img").src = `${file(open, chosen)}.jpg?${facts.key.slice(0, 8)}`;
  for (const tab of find("#layers span").children) tab.ariaSelected = tab.textContent === chosen;
  for (const legend of document.querySelectorAll(".legend")) {
    legend.hidden = !legend.dataset.for.includes(chosen);
  }
  const share = (count) => make("small", {}, ` ${tenths(100 * count / open.points)}%`);
  find(".legend").replaceChildren(...(chosen === "truth"
    ? facts.true_classes.map((name) => named(name))
    : facts.labelled.toSorted((a, b) => b[1] - a[1]).map(([name, count]) => named(name, share(count)))),
  named(chosen === "truth" ? "(unannotated)" : "(no label)"));
}

function showMarks(facts) {
  const clicks = facts.clicks.flatMap(([name, , pixels], at) => {
    const likelier = open.flags[at + 1], colour = colours.get(name);
    return likelier
      ? mark(pixels, "doubtful", `${name}; resembles ${likelier}`, 8, colour, "")
      : mark(pixels, "click", name, 5, colour, "");
  });
  const places = facts.suggestions.flatMap(
    ([, , pixels], at) => mark(pixels, "place", `Suggestion ${at + 1}`, 10, "white", `${at + 1}`));
  find("#marks").replaceChildren(
    ...(find("#with-clicks").checked ? clicks : []), ...(find("#with-places").checked ? places : []));
}

// A scene's cells.js calls this. It draws a cell's points even where they are out of sight.
function showCells([scene, cells]) {
  if (scene !== open?.name) return;
  const dots = (cells[cell] ?? []).map((value, at) => at % 2 ? `${value}h0` : `M${value}`);
  find("#dots").setAttribute("d", dots.join(" "));
}

function enlarge(isLarge, across = 0, down = 0) {
  const frame = find("#window");
  find("#enlarge").ariaPressed = isLarge;
  frame.className = isLarge ? "large" : "";
  frame.scrollTo(across * frame.scrollWidth - frame.clientWidth / 2, down * frame.scrollHeight - frame.clientHeight / 2);
}

function load(name) {
  const script = make("script", { src: file(open, name), onload: () => script.remove() });
  script.onerror = () => { find("#scene h1").append(": its files are missing; run bound3d report again"); };
  document.head.append(script);
}

function leave(scene) {
  const at = listed.indexOf(scene), isFromTable = !cameFrom?.isConnected || cameFrom.closest("#scenes");
  if (isFromTable && at >= 0) turnTo(Math.floor(at / PAGE));
  scrollTo(0, scrolled);
  (isFromTable ? find(`#scenes a[href="#${scene.id}"]`) : cameFrom)?.focus();
}

// Each scene's facts.js calls this.
function showScene(facts) {
  if (facts.scene !== open?.name) return;
  const layers = LAYERS.filter((name) => facts.pictures.includes(name));
  find("#layers span").replaceChildren(...layers.map(
    (name) => make("button", { role: "tab", onclick: () => showLayer(facts, name) }, name)));
  showLayer(facts, cell ? "colour" : layers.includes(layer) ? layer : "labels");
  find("#with-clicks").onchange = find("#with-places").onchange = () => showMarks(facts);
  showMarks(facts);
  find("#views").hidden = !facts.pictures.includes("views");
  if (!find("#views").hidden) find("#views img").src = file(open, "views.jpg");

  const entry = (content, className = "") => make("td", { className }, content);
  const at = (position) => entry(position.map((value) => value.toFixed(2)).join(", "));
  fill("#scene-places", facts.suggestions.map(([guess, position, , gain], index) =>
    make("tr", {}, entry(index + 1), entry(named(guess), "text"), at(position), entry(whole(gain)))));
  const clicks = facts.clicks.map((click, index) => [open.flags[index + 1], ...click]);
  clicks.sort((a, b) => !a[0] - !b[0] || inNameOrder(a[1], b[1]));
  fill("#scene-clicks", clicks.map(([likelier, name, position, pixels, worth]) => {
    const ring = (...drawing) => () => find("#pointed").replaceChildren(...drawing);
    const point = ring(...mark(pixels, "pointed", name, 16, "none", ""));
    return make("tr", { tabIndex: 0, onpointerenter: point, onfocus: point, onpointerleave: ring() },
      entry(named(name)), entry(named(likelier), "text flag"), at(position), entry(whole(worth)));
  }));
  find("#pointed").replaceChildren();
  fill("#scene-notes", facts.notes.map((note) => make("li", {}, note)));
}

function follow() {
  const before = open;
  const [id, chosen = ""] = location.hash.slice(1).split("/");
  open = byId.get(id) ?? null;
  cell = causes.has(Number(chosen)) ? chosen : "";
  if (open && !before) [scrolled, cameFrom] = [scrollY, document.activeElement.closest("a")];
  find("#collection").hidden = Boolean(open);
  find("#scene").hidden = !open;
  if (!open) return before && leave(before);
  find("#scene h1").textContent = open.name;
  find("#scene .tiles").replaceChildren(...columns.slice(1, -2).filter(({ key }) => open[key] != null)
    .map(({ key, title, text }) => make("div", {}, make("b", {}, text(open[key])), title)));
  for (const [button, step] of [["#previous", -1], ["#next", 1]]) {
    const other = listed[listed.indexOf(open) + step];
    const onclick = () => { location.hash = other.id + (cell && `/${cell}`); };
    Object.assign(find(button), { disabled: !other, onclick });
  }
  find("#dots").removeAttribute("d");
  find("#cell").hidden = !cell;
  find("#cell span").textContent = cell && `Points of ${cellName(cell)}, also those out of sight.`;
  find("#cell a").href = `#${id}`;
  load("facts.js");
  if (cell && open.miou != null) load("cells.js");
  if (!before) scrollTo(0, 0);
}

find("#stage img").onload = ({ target }) =>
  find("#stage svg").setAttribute("viewBox", `0 0 ${target.naturalWidth} ${target.naturalHeight}`);
find("#enlarge").onclick = () => enlarge(!find("#window").className, 0.25);
find("#stage").onclick = ({ clientX, clientY }) => {
  const { left, top, width, height } = find("#stage").getBoundingClientRect();
  enlarge(!find("#window").className, (clientX - left) / width, (clientY - top) / height);
};
addEventListener("hashchange", follow);
addEventListener("keydown", ({ key, altKey, ctrlKey, metaKey }) => {
  if (!open || altKey || ctrlKey || metaKey) return;
  if (key === "ArrowLeft") find("#previous").click();
  if (key === "ArrowRight") find("#next").click();
  if (key === "Escape") find("#back").click();
  if (key.toLowerCase() === "e") find("#enlarge").click();
  find("#layers span").children[key - 1]?.click();
});
follow();
