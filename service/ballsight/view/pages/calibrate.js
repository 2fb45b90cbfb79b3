import { cross, fromAbove, get, pixel } from "./court.js";

const ZOOM = 8;
const { court, landmarks } = await (await fetch("landmarks.json")).json();
const image = Object.assign(new Image(), { src: "frame.png" });
await image.decode();
const width = image.width / 2;
let clicks = [], last = null, map = null; // a click is [name, eye, u, v]

function draw() {
  const chosen = get("point").value;
  map = fromAbove(get("map"), court);
  for (const [name, place] of Object.entries(landmarks))
    map.dot(place, name === chosen ? "#ff78ff" : clicks.some(([own]) => own === name) ? "#50ff50" : "#e6e9ed", name === chosen ? 12 : 7);
  for (const eye of [0, 1]) {
    const pen = Object.assign(get(`eye${eye}`), { width, height: image.height }).getContext("2d");
    pen.drawImage(image, -eye * width, 0);
    for (const [name, own, u, v] of clicks) if (own === eye) cross(pen, u + 0.5, v + 0.5, name === chosen ? "#ff78ff" : "#50ff50");
  }
  const pen = get("loupe").getContext("2d"), side = get("loupe").width, reach = side / ZOOM / 2;
  pen.fillRect(0, 0, side, side);
  if (!last) return;
  pen.drawImage(image, last[1] * width + last[2] + 0.5 - reach, last[3] + 0.5 - reach, 2 * reach, 2 * reach, 0, 0, side, side);
  cross(pen, side / 2, side / 2, "#ff78ff");
}

function on(id, kind, act) {
  get(id).addEventListener(kind, async (event) => {
    await act(event);
    draw();
  });
}

get("point").append(...Object.keys(landmarks).map((name) => new Option(name)));
on("point", "change", () => (last = null));
on("map", "click", (event) => {
  const [x, y] = map.place(event), gap = ([, place]) => Math.hypot(place[0] - x, place[1] - y);
  [get("point").value, last] = [Object.entries(landmarks).sort((a, b) => gap(a) - gap(b))[0][0], null];
});
for (const eye of [0, 1])
  on(`eye${eye}`, "click", (event) => {
    last = [get("point").value, eye, ...pixel(event).map((value) => value - 0.5)];
    clicks = [...clicks.filter(([name, own]) => name !== last[0] || own !== eye), last];
  });
on("loupe", "click", (event) => last && pixel(event).forEach((value, axis) => (last[2 + axis] += (value - event.target.width / 2) / ZOOM)));
on("forget", "click", () => ([clicks, last] = [clicks.filter(([name]) => name !== get("point").value), null]));
on("save", "click", async () => {
  const reply = await fetch("points.json", { method: "POST", body: JSON.stringify(clicks) })
    .then((answer) => answer.json())
    .catch(() => ({ text: "Not saved: ballsight calibrate does not answer." }));
  get("report").textContent = reply.text;
  get("save").disabled = reply.saved === true;
});
draw();
