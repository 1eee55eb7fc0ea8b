// From a cell of the confusion matrix to the scenes that have most of its points.
const causes = new Map(data.causes), byName = new Map(scenes.map((scene) => [scene.name, scene]));

function cellName(cell) {
  const names = [null, ...data.true];
  const truth = names[Math.floor(cell / names.length)], label = names[cell % names.length];
  return `${truth} ${label === null ? "with no label" : `labelled as ${label}`}`;
}

find("#confusion table")?.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  find("#confusion [aria-pressed]")?.removeAttribute("aria-pressed");
  target.ariaPressed = true;
  find("#causes h3").textContent = `Where there is most ${cellName(target.value)}`;
  find("#causes ol").replaceChildren(...causes.get(Number(target.value)).map(([points, name]) =>
    make("li", {}, make("a", { href: `#${byName.get(name).id}/${target.value}` }, name), `: ${whole(points)} points`)));
  find("#causes").hidden = false;
  find("#causes").scrollIntoView({ block: "nearest" });
});
