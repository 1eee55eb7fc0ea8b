"""The time from a click in Chromium to its labels' arrival there."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, print_heading, print_row
from bound3d_ray.annotation.display import Display
from bound3d_ray.annotation.run import AnnotateRequest, open_session
from bound3d_ray.config.loading import Config
from bound3d_ray.render.palette import class_palette
from tests.browser import chromium, visiting

SCENE, CLICKS = "scene0046_02", 8
# The status follows the colours on one socket, so the page has both when it changes.
STOPWATCH = """() => {
  window.waits = [];
  const count = () => document.querySelector("#clicks").textContent;
  let pressed, seen = count();
  addEventListener("pointerup", () => { pressed = performance.now(); }, true);
  new MutationObserver(() => {
    if (count() !== seen) waits.push(performance.now() - pressed);
    seen = count();
  }).observe(document.body, { subtree: true, childList: true });
}"""


def click_times(scans: Path, clicks: str) -> list[float]:
    command = [sys.executable, "-um", "bound3d_ray", "annotate", scans, "--clicks", clicks]
    with (
        subprocess.Popen([*command, "--no-browser"], stdout=subprocess.PIPE, text=True) as server,
        chromium() as browser,
    ):
        try:
            address = server.stdout.readline().split()[1]
            with visiting(browser, address, address.rstrip("/")) as page:
                page.get_by_text("Estimated purity").wait_for()
                page.evaluate(STOPWATCH)
                for number in range(CLICKS):
                    time.sleep(1)
                    page.mouse.click(350 + 30 * (number % 4), 400 + 30 * (number // 4))
                    page.get_by_text("Estimated purity").wait_for()
                time.sleep(1)
                return page.evaluate("waits")
        finally:
            server.kill()


def server_times(scan: Path, clicks: str) -> list[float]:
    """Saving, spreading and colouring, without a browser that draws on the same two cores."""
    session, waits = open_session(AnnotateRequest(str(scan), clicks), Config()), []
    session.open(SCENE)
    display = Display(live := session.live)
    for point in np.random.default_rng(0).choice(display.rows, CLICKS):
        start = time.perf_counter()
        session.click(live, point, session.classes[0])
        display.colours(display.rows, "Labels", class_palette(range(len(session.classes))))
        waits.append(1000 * (time.perf_counter() - start))
    return waits


def main() -> None:
    folder = data_folder() / "scannet"
    print_heading("From a click to", "Clicks", "Median ms", "Longest ms")
    for name, measure in (("new colours", server_times), ("the page", click_times)):
        with tempfile.TemporaryDirectory() as clicks:
            shutil.copyfile(folder / f"clicks/{SCENE}.csv", f"{clicks}/{SCENE}.csv")
            waits = measure(folder / f"scans/{SCENE}.ply", clicks)
        print_row([name, str(len(waits))], [np.median(waits), max(waits)])


if __name__ == "__main__":
    main()
