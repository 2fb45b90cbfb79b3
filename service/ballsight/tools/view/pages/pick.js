import { cross, fromAbove, get, pixel } from "./court.js";

const ZOOM = 8, CHOSEN = "#ff78ff", CLICKED = "#50ff50", SUSPECT = "#ff5050", OPEN = "#e6e9ed";
const { title, advice, names, eyes, places_m: places, court, start, swatch } = await (await fetch("question.json")).json();
const image = Object.assign(new Image(), { src: "frame.png" });
await image.decode();
const width = image.width / eyes, store = `clicks at ${location.pathname}`;
let clicks = JSON.parse(sessionStorage.getItem(store)) ?? [...start]; // a click is [name, eye, u, v]
let last = null, map = null, suspect = null, saved = false;
const clickOf = (name, eye) => clicks.find(([own, itsEye]) => own === name && itsEye === eye);
const missingEye = (name) => [0, 1].slice(0, eyes).find((eye) => !clickOf(name, eye));
const isDone = (name) => missingEye(name) === undefined;
const colourOf = (name) => (name === suspect ? SUSPECT : name === get("point").value ? CHOSEN : clickOf(name, 0) || clickOf(name, 1) ? CLICKED : OPEN);

function drawLoupe() {
  const pen = get("loupe").getContext("2d"), side = get("loupe").width, reach = side / ZOOM / 2;
  Object.assign(pen, { fillStyle: "#000" }).fillRect(0, 0, side, side);
  if (!last) return Object.assign(pen, { fillStyle: "#9aa5b1", font: "36px system-ui" }).fillText("close-up", 48, 130);
  const [u, v] = [last[1] * width + last[2] + 0.5, last[3] + 0.5];
  pen.drawImage(image, u - reach, v - reach, 2 * reach, 2 * reach, 0, 0, side, side);
  cross(pen, side / 2, side / 2, CHOSEN, 2);
  get("swatch").getContext("2d").drawImage(image, u - 2.5, v - 2.5, 5, 5, 0, 0, 1, 1);
}

function prompt() {
  const chosen = get("point").value, count = names.filter(isDone).length;
  if (saved) return "Finished. You can close this page.";
  if (!isDone(chosen)) return `Click ${chosen}${eyes > 1 ? ` in the ${["left", "right"][missingEye(chosen)]} eye` : ""}.`;
  if (!places) return "Check the crosses, then save.";
  return count < 5 ? `${count} of at least 5 points. Pick the next on the map.` : `${count} points. Check the crosses, then save.`;
}

function draw() {
  get("ask").textContent = prompt();
  get("swatch").hidden = !(swatch && last);
  if (places) {
    map = fromAbove(get("map"), court);
    for (const [name, place] of Object.entries(places)) map.dot(place, colourOf(name), name === get("point").value ? 7 : 4);
  }
  for (let eye = 0; eye < eyes; eye++) {
    const canvas = Object.assign(get(`eye${eye}`), { width, height: image.height }), pen = canvas.getContext("2d");
    const scale = width / canvas.clientWidth, own = clicks.filter((click) => click[1] === eye);
    pen.drawImage(image, -eye * width, 0);
    own.forEach(([name, , u, v], index) => {
      cross(pen, u + 0.5, v + 0.5, colourOf(name), scale);
      Object.assign(pen, { font: `${11 * scale}px system-ui`, fillStyle: colourOf(name), shadowColor: "#000", shadowBlur: 4, textAlign: u < width / 4 ? "left" : u > 0.75 * width ? "right" : "center" });
      if (own.length < 6 || colourOf(name) !== CLICKED || canvas.clientWidth > 500) pen.fillText(name, u, v + (index % 2 ? -13 : 21) * scale);
    });
  }
  drawLoupe();
  sessionStorage.setItem(store, JSON.stringify(clicks));
}

function on(id, kind, act) {
  get(id).addEventListener(kind, async (event) => {
    await act(event);
    draw();
  });
}

function choose(name) {
  get("point").value = name;
  last = clickOf(name, 0) ?? clickOf(name, 1);
}

get("title").textContent = `${title}.`;
get("advice").textContent = advice;
get("court").hidden = !places;
get("right").hidden = get("left").firstChild.hidden = eyes === 1;
get("left").classList.toggle("wide", eyes === 1);
get("point").append(...names.map((name) => new Option(name)));
choose(clicks.at(-1)?.[0] ?? names[0]);
on("point", "change", () => choose(get("point").value));
on("map", "click", (event) => {
  const [x, y] = map.place(event), gap = (name) => Math.hypot(places[name][0] - x, places[name][1] - y);
  choose([...names].sort((a, b) => gap(a) - gap(b))[0]);
});
for (const eye of [0, 1])
  on(`eye${eye}`, "click", (event) => {
    last = [get("point").value, eye, ...pixel(event).map((value) => value - 0.5)];
    clicks = [...clicks.filter(([name, own]) => name !== last[0] || own !== eye), last];
    if (last[0] === suspect) suspect = null;
    if (!places) get("point").value = names.find((name) => !isDone(name)) ?? last[0];
  });
on("loupe", "click", (event) => last && pixel(event).forEach((value, axis) => (last[2 + axis] += (value - event.target.width / 2) / ZOOM)));
on("forget", "click", () => ([clicks, last] = [clicks.filter(([name]) => name !== get("point").value), null]));
on("save", "click", async () => {
  const reply = await fetch("clicks.json", { method: "POST", body: JSON.stringify(clicks) })
    .then((answer) => answer.json())
    .catch(() => ({ saved: false, text: "Not saved: ballsight does not answer." }));
  Object.assign(get("report"), { textContent: reply.text, className: reply.saved ? "good" : "bad" });
  [saved, suspect] = [reply.saved, reply.suspect];
  get("save").disabled = saved;
  if (suspect) choose(suspect);
});
draw();
