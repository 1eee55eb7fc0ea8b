"""Writes views in each capture layout, as the layout's own documentation describes it."""

import json
import struct
import zlib

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

OPENGL = np.diag([1, -1, -1, 1])


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = cv2.imencode(path.suffix, content)[1].tobytes()
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def text(matrix, between="\n"):
    return between.join(" ".join(map(repr, row)) for row in np.atleast_2d(matrix).tolist()) + "\n"


def matrix(camera, size=3):
    values = np.eye(size)
    values[0, 0], values[1, 1], values[0, 2], values[1, 2] = camera
    return values


def images(view, colour, depth, scale=1000):
    put(colour, view.colour[..., ::-1])
    put(depth, np.rint(view.depth * (scale / 1000)).astype(np.uint16))


def scannet_export(folder, views):
    for n, view in enumerate(views):
        images(view, folder / f"color/{n}.jpg", folder / f"depth/{n}.png")
        put(folder / f"pose/{n}.txt", text(view.pose))
    for kind in ("color", "depth"):
        put(folder / f"intrinsic/intrinsic_{kind}.txt", text(matrix(view.depth_camera, 4)))


def sens(folder, views):
    camera, size = matrix(views[0].depth_camera, 4), views[0].depth.shape[::-1]
    data = struct.pack("<IQ", 4, 6) + b"sensor" + np.array([camera, np.eye(4)] * 2, "<f4").tobytes()
    data += struct.pack("<iiIIIIfQ", 2, 1, *size, *size, 1000, len(views))
    for view in views:
        colour = cv2.imencode(".jpg", view.colour[..., ::-1])[1].tobytes()
        depth = zlib.compress(view.depth.tobytes(), 1)
        data += view.pose.astype("<f4").tobytes() + struct.pack(
            "<4Q", 0, 0, len(colour), len(depth)
        )
        data += colour + depth
    put(folder / f"{folder.name}.sens", data + struct.pack("<Q", 0))


def tum(folder, views):
    lists = dict.fromkeys(("rgb", "depth", "groundtruth"), "# timestamp and so on\n")
    for n, view in enumerate(views):
        # The layout fixes the camera, so the images are taken again with that one.
        to_view = matrix(view.depth_camera) @ np.linalg.inv(matrix((525, 525, 319.5, 239.5)))
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        colour, depth = (
            cv2.warpAffine(i, to_view[:2], (640, 480), flags=flags)
            for i in (view.colour, view.depth)
        )
        times = {"rgb": f"{100 + n}.500000", "depth": f"{100 + n}.488000"}
        paths = [folder / kind / f"{time}.png" for kind, time in times.items()]
        images(view._replace(colour=colour, depth=depth), *paths, 5000)
        for kind, time in times.items():
            lists[kind] += f"{time} {kind}/{time}.png\n"
        quaternion = Rotation.from_matrix(view.pose[:3, :3]).as_quat()
        lists["groundtruth"] += text(
            [[100.3 + n, 9, 9, 9, 0, 0, 0, 1], [100.49 + n, *view.pose[:3, 3], *quaternion]]
        )
    for kind, content in lists.items():
        put(folder / f"{kind}.txt", content)
    put(folder / "accelerometer.txt", "100.1 0.1 9.8 0.2\n" * 200)


def redwood(folder, views):
    for n, view in enumerate(views):
        images(view, folder / f"image/{n:05}.jpg", folder / f"depth/{n:05}.png")
    put(
        folder / "room.log",
        "".join(f"{n} {n} {n + 1}\n{text(v.pose)}" for n, v in enumerate(views)),
    )
    height, width = view.depth.shape
    by_column = matrix(view.depth_camera).T.ravel().tolist()
    put(
        folder / "camera.json",
        json.dumps({"width": width, "height": height, "intrinsic_matrix": by_column}),
    )


def threedmatch(folder, views):
    for n, view in enumerate(views):
        stem = f"{folder}/seq-0{1 + 2 * n // len(views)}/frame-{n:06}"
        images(view, folder / f"{stem}.color.png", folder / f"{stem}.depth.png")
        put(folder / f"{stem}.pose.txt", text(view.pose))
    put(folder / "camera-intrinsics.txt", text(matrix(view.depth_camera)))


def replica(folder, views):
    for n, view in enumerate(views):
        images(
            view, folder / f"results/frame{n:06}.jpg", folder / f"results/depth{n:06}.png", 6553.5
        )
    put(folder / "traj.txt", text([view.pose.ravel() for view in views]))
    camera = dict(zip("hw", view.depth.shape, strict=True)) | view.depth_camera._asdict()
    put(folder.parent / "cam_params.json", json.dumps({"camera": camera | {"scale": 6553.5}}))


def nerfstudio(folder, views, **more):
    frames = []
    for n, view in enumerate(views):
        colour, depth = f"./images/frame_{n:05}.jpg", f"depths/{n}.png"
        images(view, folder / colour, folder / depth)
        pose = (view.pose @ OPENGL).tolist()
        frames.append({"file_path": colour, "depth_file_path": depth, "transform_matrix": pose})
    (fx, fy, cx, cy), (h, w) = view.depth_camera, view.depth.shape
    camera = {"fl_x": fx, "fl_y": fy, "cx": cx + 0.5, "cy": cy + 0.5, "w": w, "h": h}
    frames[0] |= camera
    put(folder / "transforms.json", json.dumps(camera | {"frames": frames} | more))


def arkit(folder, views):
    folder, lines = folder / f"{folder.name}_frames", []
    for n, view in enumerate(views):
        name = f"42_{9 + n}.25"
        images(view, folder / f"lowres_wide/{name}0.png", folder / f"lowres_depth/{name}0.png")
        pincam = text([*view.depth.shape[::-1], *view.depth_camera])
        put(folder / f"lowres_wide_intrinsics/{name}{n % 2}.pincam", pincam)
        to_camera = np.linalg.inv(view.pose)
        turn = Rotation.from_matrix(to_camera[:3, :3]).as_rotvec()
        lines.append([9.25034 + n, *turn, *to_camera[:3, 3]])
    put(folder / "lowres_wide.traj", text(lines))


def stanford(folder, views, area="area_3", room="office_1", normals=None):
    for n, view in enumerate(views):
        data, stem = folder / area / "data", f"camera_0a1b_{room}_frame_{n}_domain"
        images(view, data / f"rgb/{stem}_rgb.png", data / f"depth/{stem}_depth.png", 512)
        content = {
            "camera_rt_matrix": np.linalg.inv(view.pose)[:3].tolist(),
            "camera_k_matrix": matrix(view.depth_camera).tolist(),
        }
        put(data / f"pose/{stem}_pose.json", json.dumps(content))
        if normals is not None:
            put(data / f"normal/{stem}_normals.png", normals[..., ::-1])


def manifest(folder, views):
    for n, view in enumerate(views):
        images(view, folder / f"cam/{n}.jpg", folder / f"tof/d{n}.png", 4000)
        put(folder / f"where/{n}.txt", text(np.linalg.inv(view.pose @ OPENGL)[:3]))
    fx, fy, cx, cy = view.depth_camera
    put(
        folder / "bound3d-capture.yaml",
        f"depth_scale: 4000\nposes: world-to-camera\ncamera_axes: opengl\n"
        f"intrinsics: {{fx: {fx}, fy: {fy}, cx: {cx}, cy: {cy}}}\n"
        "frames:\n  - {colour: cam/*.jpg, depth: tof/d*.png, pose: where/*.txt}\n",
    )


def posed_images(folder, views):
    put(folder / "intrinsic.txt", text(matrix(views[0].colour_camera, 4)))
    for number, view in enumerate(views):
        images(view, folder / f"{number:05}.jpg", folder / f"{number:05}.png")
        put(folder / f"{number:05}.txt", text(view.pose))


RIGS = {
    "ScanNet export": scannet_export,
    "ScanNet stream": sens,
    "TUM RGB-D": tum,
    "Redwood or Open3D": redwood,
    "3DMatch or 7-Scenes": threedmatch,
    "Replica": replica,
    "nerfstudio": nerfstudio,
    "ARKitScenes": arkit,
    "Stanford 2D-3D-S": stanford,
    "Manifest": manifest,
    "mmdetection3d posed_images": posed_images,
}
