"""Labelling, fine-tuning and export, and the shipped model's score. Tests that need PyTorch skip without it."""

import math
from functools import partial

import numpy as np
import onnx
import pytest

from ballsight.cli.main import main
from ballsight.common.errors import InputError
from ballsight.detect import far_centring
from ballsight.detect.model_file import INPUTS, shipped_model
from ballsight.detect.peaks import read_peaks
from ballsight.detect.runtime import open_any, open_session
from ballsight.geometry.frame import LEFT
from ballsight.sim.filming import locate
from ballsight.tools.label.consistency import accept
from ballsight.tools.label.descriptions import RowLayout
from ballsight.tools.label.yolo_format import read_boxes
from ballsight.tools.train.corpus import Corpus, Still
from ballsight.tools.train.far_balls.pairs import draw_pairs
from ballsight.tools.train.own_court import load_own_court
from ballsight.tools.train.patches import draw_batch
from ballsight_proto import Ball, BallState
from helpers import toss, write_video


def run_model(path, patches):
    session, min_logit = open_session(path, "cpu")
    (peaks,) = session.run(None, {name: patches[:, n].reshape(-1, 1, 96, 288).copy() for n, name in enumerate(INPUTS)})
    return peaks, min_logit


@pytest.fixture(scope="module")
def corpus():
    return Corpus([], [Still([toss().render(0)], np.zeros((0, 3)))], [])


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("court")
    video = write_video(folder / "my toss.mp4", [frame.image[:, :672] for frame in iter(toss().read, None)])
    assert main(["label", str(video), "--out", str(folder / "set")]) == 0
    return folder / "set"


def test_the_shipped_model_keeps_its_score_on_seeded_patches(corpus):
    wanted = found = false_alarms = 0
    for seed in range(12):
        patches, balls = draw_batch(corpus, (99, seed))
        peaks = [peak for peak in read_peaks(*run_model(shipped_model(), patches)) if peak[4] > 0.5]
        for index, ball in ((index, ball) for index, some in enumerate(balls) for ball in some if ball[4]):
            wanted += 1
            found += any(peak[0] == index and math.dist(peak[1:3], ball[:2]) < 3 + ball[2] / 3 for peak in peaks)
        for index, *pixel, _, _ in peaks:
            false_alarms += all(math.dist(pixel, ball[:2]) > 6 + ball[2] + ball[3] / 2 for ball in balls[index])
    assert found / wanted > 0.63
    assert false_alarms < 52


@pytest.mark.parametrize(
    ("key", "value"), [("ballsight_format", "2"), ("ballsight_input", "RGB"), ("ballsight_min_confidence", "x")]
)
def test_a_model_that_does_not_fit_is_refused_by_name(tmp_path, key, value):
    model = onnx.load(shipped_model())
    onnx.helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | {key: value})
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(InputError, match=rf"other\.onnx does not fit.*{key}"):
        open_session(tmp_path / "other.onnx", "cpu")


def test_the_half_precision_model_agrees_with_the_full_one(corpus):
    patches, _ = draw_batch(corpus, (1,))
    full, half = (
        run_model(path, patches)[0] for path in (shipped_model(), shipped_model().with_name("yolobr-fp16.onnx"))
    )
    assert np.abs(full - half)[:, 0].max() < 0.15
    assert np.median(np.abs(full - half).transpose(0, 2, 3, 1)[full[:, 0] > 0]) < 0.02


def test_labels_must_lie_on_an_arc_and_fill_short_gaps():
    def state(frame):
        u_px, v_px = 100 + 9 * frame, 300 - 12 * frame + 0.5 * frame**2 + 25 * (frame == 20)
        pixel = None if frame == 5 else (u_px, v_px)
        ball = Ball(
            id=1, shot_id=1, source="yolobr", t_measured_ns=frame * 10**7, pixel=pixel, diameter_px=6, confidence=0.8
        )
        keys = {"run_id": "", "origin": "replay", "clock_id": "file", "valid_for_ns": 0, "status": "tracking"}
        return BallState(**keys, seq=frame, frame=frame, t_capture_ns=frame * 10**7, ball=ball)

    boxes = accept([state(frame) for frame in range(30)])
    assert sorted(boxes) == [frame for frame in range(30) if frame != 20]
    assert boxes[5] == [pytest.approx((145, 252.5, 6))]


def test_label_writes_true_boxes_and_spares_an_existing_folder(dataset):
    source, images = toss(), sorted(dataset.glob("images/train/*.jpg"))
    assert len(images) > 45
    for path in images:
        ((u_px, v_px, _),) = read_boxes(path, 672, 376)
        true = locate(source.rig, LEFT, source.rally.shots[0], int(path.stem[-6:]) / 60)
        assert math.dist((u_px - 0.5, v_px - 0.5), true[:2]) < 1.5
    assert main(["label", "sim", "--out", str(dataset)]) == 2


def test_real_patches_have_their_ball_where_the_label_says(dataset):
    patches, balls = load_own_court(dataset).draw((0, 0))
    inside = [
        (patch, ball) for patch, (ball, *_) in zip(patches[:16], balls, strict=False) if (abs(ball[:2] - 48) < 44).all()
    ]
    assert len(inside) > 4
    for patch, (u_px, v_px, *_) in inside:
        assert np.abs(np.diff(patch[[0, 3], round(v_px), round(u_px)].astype(int), axis=0)).max() > 25


def test_yolo_labels_as_other_tools_write_them(tmp_path):
    (tmp_path / "labels").mkdir()
    label = tmp_path / "labels" / "a.txt"
    label.write_bytes(
        b"\xef\xbb\xbf1 0.5 0.5 0.1 0.2 0.93\r\n\r\n0 0.2 0.2 0.1 0.1\r\n1  0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3 "
    )
    assert read_boxes(tmp_path / "images" / "a.jpg", 100, 100, RowLayout(1)) == pytest.approx(
        np.array([[50, 50, 10], [20, 20, 20]])
    )
    with pytest.raises(InputError, match="class 1 has no name"):
        read_boxes(tmp_path / "images" / "a.jpg", 100, 100)
    label.write_text("0 0.5 0.5 0.2 0.2 0.5 0.5")
    assert read_boxes(tmp_path / "images" / "a.jpg", 100, 100, RowLayout(None, True)).tolist() == [[50, 50, 20]]
    label.write_text("0 320 240 10 10")
    with pytest.raises(InputError, match="line 1"):
        read_boxes(tmp_path / "images" / "a.jpg", 100, 100)


def test_finetune_resumes_only_its_own_run_and_exports_what_it_trained(dataset, tmp_path, corpus):
    torch = pytest.importorskip("torch")
    from ballsight.tools.train.fit import load_network

    command = ["finetune", str(dataset), "--out", str(tmp_path / "ours.onnx"), "--steps"]
    assert [main([*command, steps]) for steps in ("4", "4", "5")] == [0, 0, 2]
    assert main(["export", str(tmp_path / "ours.pt"), "--out", str(tmp_path / "again.onnx")]) == 0
    assert (
        (tmp_path / "again.onnx").read_bytes() == (tmp_path / "ours.onnx").read_bytes() != shipped_model().read_bytes()
    )
    patches, _ = draw_batch(corpus, (2,))
    with torch.no_grad():
        cells = load_network(tmp_path / "ours.pt")(torch.tensor(patches).permute(0, 1, 4, 2, 3).flatten(1, 2))
    best = torch.nn.functional.max_pool2d(cells[:, 0], 4).numpy()
    assert run_model(tmp_path / "ours.onnx", patches)[0][:, 0] == pytest.approx(best, abs=1e-2)


def test_the_gpu_model_has_nothing_that_a_cuda_graph_cannot_capture():
    """Shape arithmetic and control flow would run on the host."""
    graph = onnx.load(shipped_model().with_name("yolobr-fp16.onnx")).graph
    plain = {
        "Add",
        "Sub",
        "GreaterOrEqual",
        "Cast",
        "Concat",
        "Constant",
        "Conv",
        "Div",
        "MaxPool",
        "Mul",
        "Relu",
        "Resize",
        "Slice",
    }
    assert {node.op_type for node in graph.node} <= plain
    assert {weights.data_type for weights in graph.initializer} == {onnx.TensorProto.FLOAT16}


def far_disparity_errors_px(model, corpus):
    drawings = [draw_pairs(corpus, (99, seed)) for seed in range(3)]
    patches, balls = map(np.concatenate, zip(*drawings, strict=True))
    (found,) = open_any(model, "cpu").run(None, {far_centring.INPUT: patches.reshape(-1, *patches.shape[2:])})
    errors_px = found.reshape(balls.shape)[..., 0] - balls[..., 0]
    return np.abs(errors_px[:, 0] - errors_px[:, 1])


def test_the_shipped_network_for_far_balls_keeps_its_score_on_seeded_pairs(corpus):
    assert np.median(far_disparity_errors_px(shipped_model("far-centres"), corpus)) < 0.11


def test_the_network_for_far_balls_learns_and_is_written(corpus, tmp_path):
    pytest.importorskip("torch")
    from ballsight.tools.train.far_balls.learning import fit
    from ballsight.tools.train.fit import Recipe

    fit(partial(draw_pairs, corpus), Recipe(0, 300, 32, 4096, draw_every=25, rate=3), tmp_path / "far.onnx")
    assert np.median(far_disparity_errors_px(tmp_path / "far.onnx", corpus)) < 0.25
