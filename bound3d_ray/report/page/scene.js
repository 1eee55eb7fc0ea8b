// A scene's page, which the address names after its `#`.
const colours = new Map(data.colours), byId = new Map(scenes.map((scene) => [scene.id, scene]));
const LAYERS = ["colour", "boundaries", "labels", "confidence", "truth", "errors"];
const GREY = "#cdcdcd";
let open = null, layer = "labels", scrolled = 0;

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

// A mark that matters is drawn faintly where neither side sees it.
function mark(pixels, kind, title, radius, fill, text) {
  const anywhere = pixels.some(([, , seen]) => seen);
  return pixels.flatMap(([x, y, seen], side) => seen || (!anywhere && kind !== "click")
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
  find("#stage svg").replaceChildren(
    ...(find("#with-clicks").checked ? clicks : []), ...(find("#with-places").checked ? places : []));
}

// Each scene's facts.js calls this.
function showScene(facts) {
  if (facts.scene !== open?.name) return;
  const layers = LAYERS.filter((name) => facts.pictures.includes(name));
  find("#layers span").replaceChildren(...layers.map(
    (name) => make("button", { role: "tab", onclick: () => showLayer(facts, name) }, name)));
  showLayer(facts, layers.includes(layer) ? layer : "labels");
  find("#with-clicks").onchange = find("#with-places").onchange = () => showMarks(facts);
  showMarks(facts);
  find("#views").hidden = !facts.pictures.includes("views");
  if (!find("#views").hidden) find("#views img").src = file(open, "views.jpg");

  const cell = (content, className = "") => make("td", { className }, content);
  const at = (position) => cell(position.map((value) => value.toFixed(2)).join(", "));
  fill("#scene-places", facts.suggestions.map(([guess, position, , gain], index) =>
    make("tr", {}, cell(index + 1), cell(named(guess), "text"), at(position), cell(whole(gain)))));
  fill("#scene-doubts", Object.entries(open.flags).map(([number, likelier]) => {
    const [name, position] = facts.clicks[number - 1];
    return make("tr", {}, cell(named(name)), cell(named(likelier), "text"), at(position));
  }));
  fill("#scene-notes", facts.notes.map((note) => make("li", {}, note)));
}

function follow() {
  const before = open;
  open = byId.get(location.hash.slice(1)) ?? null;
  if (open && !before) scrolled = scrollY;
  find("#collection").hidden = Boolean(open);
  find("#scene").hidden = !open;
  if (!open) return before && scrollTo(0, scrolled);
  find("#scene h1").textContent = open.name;
  find("#scene .tiles").replaceChildren(...columns.slice(1, -2).filter(({ key }) => open[key] != null)
    .map(({ key, title, text }) => make("div", {}, make("b", {}, text(open[key])), title)));
  for (const [id, step] of [["#previous", -1], ["#next", 1]]) {
    const other = listed[listed.indexOf(open) + step];
    Object.assign(find(id), { disabled: !other, onclick: () => { location.hash = other.id; } });
  }
  const script = make("script", { src: file(open, "facts.js"), onload: () => script.remove() });
  script.onerror = () => { find("#scene h1").append(": its files are missing; run bound3d report again"); };
  document.head.append(script);
  if (!before) scrollTo(0, 0);
}

addEventListener("hashchange", follow);
addEventListener("keydown", ({ key, altKey, ctrlKey, metaKey }) => {
  if (!open || altKey || ctrlKey || metaKey) return;
  if (key === "ArrowLeft") find("#previous").click();
  if (key === "ArrowRight") find("#next").click();
  find("#layers span").children[key - 1]?.click();
});
follow();
