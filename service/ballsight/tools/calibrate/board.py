"""Six printed markers on the floor. Only their centres count, so the printer's scale does not matter."""

import io
from pathlib import Path

import cv2
import numpy as np

from ballsight.common.errors import InputError
from ballsight.common.files import replacing
from ballsight.geometry.optics import Calibration
from ballsight.survey.findings import Fit
from ballsight.tools.calibrate.pose_fit import Point, fit_points

PLACES_M = ((2.1, 1.5), (2.1, 0.0), (2.1, -1.5), (2.8, 1.8), (2.8, 0.0), (2.8, -1.8))
SIGMA_PX = 0.6  # a sheet that is laid 3 mm off is wrong in both eyes alike
DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
PAGE_M, MARKER_M = (0.297, 0.420), 0.25  # A3


def marker(number: int) -> np.ndarray:
    return cv2.aruco.generateImageMarker(DICTIONARY, number, 6)


def print_board(path: Path) -> None:
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    (width_m, height_m), half_m = PAGE_M, MARKER_M / 2
    with PdfPages(document := io.BytesIO()) as pages:  # matplotlib does not survive a failed write
        for number, (x_m, y_m) in enumerate(PLACES_M):
            figure = Figure(figsize=(width_m / 0.0254, height_m / 0.0254))
            axes = figure.add_axes((0, 0, 1, 1), xlim=(-width_m / 2, width_m / 2), ylim=(-height_m / 2, height_m / 2))
            axes.set_axis_off()
            axes.pcolormesh(*[np.linspace(-half_m, half_m, 7)] * 2, marker(number)[::-1], cmap="gray")
            for sign in (-1, 1):
                ticks_m = sign * np.array([half_m + 0.014, half_m + 0.02])
                axes.plot(ticks_m, (0, 0), "k", (0, 0), ticks_m, "k", linewidth=0.8)
            side = f"{abs(y_m):.2f} m to the {'left' if y_m > 0 else 'right'}" if y_m else "on the middle line"
            axes.text(0, -0.175, f"Sheet {number + 1}. Its centre: {x_m:.2f} m ahead, {side}.", ha="center", size=20)
            pages.savefig(figure)
    with replacing(path) as partial:
        partial.write_bytes(document.getvalue())


def fit_board(calibration: Calibration, image: np.ndarray, origin_m: tuple[float, float]) -> Fit:
    return fit_points(calibration, _find_markers(image, origin_m), SIGMA_PX)


def _find_markers(image: np.ndarray, origin_m: tuple[float, float]) -> list[Point]:
    parameters = cv2.aruco.DetectorParameters()
    parameters.minMarkerPerimeterRate, parameters.perspectiveRemovePixelPerCell = 0.02, 8
    parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_CONTOUR
    detector, points = cv2.aruco.ArucoDetector(DICTIONARY, parameters), []
    for eye, picture in enumerate(np.hsplit(image, 2)):
        # Enlarged, since a sheet on the floor is only a dozen pixels deep.
        corners, numbers, _ = detector.detectMarkers(
            cv2.resize(picture, None, fx=2, fy=4, interpolation=cv2.INTER_CUBIC)
        )
        for number, quad in zip([] if numbers is None else map(int, numbers.ravel()), corners, strict=True):
            if number < len(PLACES_M):
                a, b, c, d = np.column_stack([(quad.reshape(4, 2) + 0.5) / (2, 4) - 0.5, np.ones(4)])
                u_px, v_px, scale = np.cross(np.cross(a, c), np.cross(b, d))  # where the diagonals meet
                x_m, y_m = np.add(PLACES_M[number], origin_m).tolist()
                points.append(Point(f"sheet {number + 1}", (x_m, y_m, 0.0), eye, (u_px / scale, v_px / scale)))
    if (count := len({point.name for point in points})) < len(PLACES_M) - 1:
        raise InputError(
            f"{count} of the {len(PLACES_M)} sheets can be read: they must be in the picture and within about 3.5 m; "
            "lay them from another point, given as --board-at"
        )
    return points
