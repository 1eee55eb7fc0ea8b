"""What `inspect` found, as text."""

from collections.abc import Iterator

from bound3d_ray.cli.terminal import say
from bound3d_ray.pipelines.inspect import Findings, SceneFindings
from bound3d_ray.scans.misalignment import landing

_MOST_NOTES = 10  # for each scene


def print_findings(findings: Findings) -> None:
    total = sum(findings.layouts.values())
    say(
        f"{total:,} scene(s): "
        + ", ".join(f"{n:,} {layout}" for layout, n in findings.layouts.items())
    )
    if len(findings.scenes) < total:
        say(f"{len(findings.scenes)} of them were read; --most or --scenes chooses others")
    for name, scene in findings.scenes.items():
        say(f"\n{name}: {scene.layout}" + ", with ground truth" * scene.annotated)
        for line in _lines(scene):
            say(f"  {line}")
    if findings.clicks:
        say("\nClicks by class:")
        width = max(map(len, findings.clicks))
        for name, count in findings.clicks.items():
            say(f"  {name:{width}} {count:7,}")
    for note in findings.notes:
        say(f"Note: {note}")


def _lines(scene: SceneFindings) -> Iterator[str]:
    if scene.points and scene.size:
        kind = "fused points" if scene.fused else "points"
        parts = [f"{scene.points:,} {kind} with{'out' * (not scene.colour)} colour"]
        parts += [f"spacing {100 * scene.spacing:.2g} cm"] if scene.spacing else []
        parts += [f"noise {1000 * scene.noise:.1f} mm"] if scene.noise else ["no measurable noise"]
        parts += [" x ".join(f"{length:.1f}" for length in scene.size) + " m", f"{scene.up} up"]
        yield ", ".join(parts + [f"in units of {scene.unit:g} m"] * (scene.unit != 1))
    if scene.guessed_columns:
        yield f"columns guessed as {' '.join(scene.guessed_columns)}; a header can name them"
    if scene.frames:
        yield f"{scene.frames:,} views, {scene.keyframes} of them keyframes" + _fit(scene)
    if scene.clicks:
        yield f"{sum(scene.clicks.values()):,} usable clicks in {len(scene.clicks)} classes"
    yield from (f"Note: {note}" for note in scene.notes[:_MOST_NOTES])
    if len(scene.notes) > _MOST_NOTES:
        yield f"{len(scene.notes) - _MOST_NOTES} more notes are in --json"
    if scene.problem:
        yield "It would fail; the cause is below"


def _fit(scene: SceneFindings) -> str:
    if scene.seen_through is None:
        return ""
    through = f"{scene.seen_through:.0%} of points are seen through"
    if scene.depth_to_cloud is None:
        return f"; between views, {through}"
    return f"; {landing(scene.depth_to_cloud)}, {through}"
