// The table of scenes. Only one page of it is ever in the document.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const scenes = data.rows.map(
  ([name, id, doubt, coverage, estimate, points, clicks, gain, flags, purity, miou]) => ({
    name, id, doubt, coverage, estimate, points, clicks, gain, purity, miou,
    flags: flags ?? {}, flagged: Object.keys(flags ?? {}).length,
  }));
const PAGE = 15;
const whole = (value) => value.toLocaleString("en");
const tenths = (value) => value.toFixed(1);
const columns = [
  { key: "name", title: "Scene" },
  { key: "doubt", title: "In doubt %", text: tenths, hint: "Points with no label, or expected to have a wrong one" },
  { key: "coverage", title: "Labelled %", text: tenths },
  { key: "estimate", title: "Estimated purity %", text: tenths, hint: "Rough for a single scene" },
  { key: "purity", title: "True purity %", text: tenths },
  { key: "miou", title: "mIoU", text: tenths },
  { key: "points", title: "Points", text: whole },
  { key: "clicks", title: "Clicks", text: whole },
  { key: "flagged", title: "Look wrong", text: whole, hint: "Clicks that are unlike the others of their class" },
  { key: "gain", title: "Best gain", text: whole, hint: "Points that the best next click should settle" },
].filter(({ key }) => scenes.some((scene) => scene[key] != null));
const order = { key: "doubt", sign: -1, page: 0 };
const inNameOrder = new Intl.Collator("en", { numeric: true }).compare;
let listed = [];

const find = (selector) => document.querySelector(selector);
const file = (scene, name) => `scenes/${scene.id}/${name}`;

// Strings among the children become text, never markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function list() {
  const { key, sign } = order, wanted = find("#filter").value.toLowerCase();
  listed = scenes.filter((scene) => scene.name.toLowerCase().includes(wanted));
  listed.sort((a, b) => key === "name"
    ? sign * inNameOrder(a.name, b.name)
    : (a[key] == null) - (b[key] == null) || sign * (a[key] - b[key]));
  for (const column of columns) {
    column.heading.ariaSort = column.key !== key ? null : sign > 0 ? "ascending" : "descending";
  }
  turnTo(0);
}

function turnTo(page) {
  const start = page * PAGE, shown = listed.slice(start, start + PAGE);
  order.page = page;
  find("#scenes tbody").replaceChildren(...shown.map((scene) => make("tr", {},
    make("td", {}, make("a", { href: `#${scene.id}` },
      make("img", { src: file(scene, "thumbnail.jpg"), alt: "" }), scene.name)),
    ...columns.slice(1).map(({ key, text }) => make(
      "td", { className: key === "flagged" && scene.flagged ? "flag" : "" },
      scene[key] == null ? "–" : text(scene[key]))))));
  find("#page").textContent = shown.length
    ? `${whole(start + 1)} to ${whole(start + shown.length)} of ${whole(listed.length)}` : "No scene";
  find("#earlier").disabled = !page;
  find("#later").disabled = start + PAGE >= listed.length;
}

for (const column of columns) {
  const onclick = () => {
    order.sign = order.key === column.key ? -order.sign : column.key === "name" ? 1 : -1;
    order.key = column.key;
    list();
  };
  column.heading = make("th", { title: column.hint ?? "" }, make("button", { onclick }, column.title));
  find("#scenes thead tr").append(column.heading);
}
find("#filter").oninput = list;
find("#earlier").onclick = () => turnTo(order.page - 1);
find("#later").onclick = () => turnTo(order.page + 1);
list();
