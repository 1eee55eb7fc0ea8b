// What viser's page lacks. The server puts this before viser's own scripts.
(() => {
  // viser keeps only the last of the clicks that come before its timer of 20 ms has run, and on a
  // busy page that takes seconds. Such a timer now ends with its click.
  const wait = window.setTimeout;
  window.setTimeout = (action, delay, ...more) => delay === 20 && window.event?.type === "pointerup"
    ? (queueMicrotask(action), 0) : wait(action, delay, ...more);

  // A control that keeps the focus would swallow the keys.
  const leave = () => queueMicrotask(() => document.activeElement?.blur());
  addEventListener("submit", leave, true);
  addEventListener("click", ({ target, detail }) => {
    if (detail && target.closest("canvas, [role=option], [type=checkbox]")) wait(leave);
  }, true);

  function note(id, style) {
    let element = document.getElementById(id);
    if (!element) {
      element = document.body.appendChild(Object.assign(document.createElement("div"), { id }));
      element.style.cssText = `position:fixed;z-index:999;pointer-events:none;color:white;${style}`;
    }
    return element;
  }

  let resting, asked = 0;
  addEventListener("pointermove", ({ target, clientX, clientY, buttons }) => {
    const tip = note("pointer", "padding:2px 7px;border-radius:5px;background:#1c2430;font:13px system-ui");
    const turn = ++asked;
    tip.hidden = true;
    clearTimeout(resting);
    if (buttons || !target.matches?.("canvas")) return;
    resting = wait(async () => {
      const { left, top, width, height } = target.getBoundingClientRect();
      const x = (clientX - left - width / 2) / height, y = (clientY - top) / height - 0.5;
      const text = await fetch(`pointer?x=${x}&y=${y}`).then((got) => got.text(), () => "");
      if (turn !== asked) return;
      Object.assign(tip, { textContent: text, hidden: !text });
      Object.assign(tip.style, { left: `${clientX + 14}px`, top: `${clientY + 14}px` });
    }, 120);
  }, true);

  setInterval(async () => {
    const isAlive = await fetch("alive").then((got) => got.ok, () => false);
    const banner = note("stopped", "inset:0 0 auto;padding:14px;background:#c62828;font:16px system-ui");
    banner.textContent = "The server has stopped, so new clicks are not saved. Your earlier clicks "
      + "are safe. Run bound3d annotate again, and open the address that it prints.";
    banner.hidden = isAlive;
  }, 1500);
})();
