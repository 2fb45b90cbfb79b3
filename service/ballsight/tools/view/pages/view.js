import { frame, fromAbove, get } from "./court.js";

const PATH = "#78e6ff", LANDING = "#ff5050", INTERCEPT = "#ff78ff", BALL = "#d6f542";
const PERIOD_MS = 80, PATIENCE_MS = 1500;
let court = null, isRecording = false, playedAt = null;

function list(id, rows) {
  const item = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  get(id).replaceChildren(...Object.entries(rows).flatMap(([name, text]) => [item("dt", name), item("dd", text ?? "–")]));
}

// The 95 % ellipse, through the covariance's Cholesky factor.
function ellipse([x, y], [[xx, xy], [, yy]]) {
  const a = Math.sqrt(xx), b = xy / a, c = Math.sqrt(Math.max(0, yy - b * b));
  return Array.from({ length: 41 }, (_, step) => {
    const [u, v] = [Math.cos, Math.sin].map((wave) => 2.448 * wave((step * Math.PI) / 20));
    return [x + a * u, y + b * u + c * v];
  });
}

async function drawEyes(picture) {
  const image = new Image();
  if (picture) await Object.assign(image, { src: `data:image/jpeg;base64,${picture.jpeg}` }).decode();
  get("second").hidden = picture?.eyes === 1;
  for (const eye of [0, 1]) {
    const canvas = get(`eye${eye}`), pen = canvas.getContext("2d");
    if (!picture) {
      Object.assign(pen, { fillStyle: "#000" }).fillRect(0, 0, canvas.width, canvas.height);
      Object.assign(pen, { fillStyle: "#9aa5b1", font: "20px system-ui" }).fillText("no picture", 20, 36);
      continue;
    }
    const scale = image.width / picture.size_px[0];
    [canvas.width, canvas.height] = [image.width / picture.eyes, image.height];
    pen.drawImage(image, -eye * canvas.width, 0);
    for (const found of picture.detections.filter((one) => one.eye === eye)) {
      pen.beginPath();
      pen.arc((found.u_px + 0.5) * scale, (found.v_px + 0.5) * scale, found.diameter_px * scale * 0.7 + 7, 0, 2 * Math.PI);
      const strokeStyle = found.source === "ftoc" ? "#ffaa00" : found.confidence > 0.35 ? "#50ff50" : "#ffffff66";
      Object.assign(pen, { strokeStyle, lineWidth: 2 }).stroke();
    }
  }
}

function drawCourt({ state, path }) {
  const above = fromAbove(get("above"), court), side = frame(get("side"), -2.5, court.length_m + 2.5, -0.4, 7.5);
  side.line([[0, 0], [court.length_m, 0]], "#8fa3b8");
  side.line([[court.net_x_m, 0], [court.net_x_m, 0.914]], "#8fa3b8", 3);
  const ball = state?.ball, bounce = ball?.first_bounce ?? ball?.landing;
  for (const [sheet, axis] of [[above, 1], [side, 2]]) {
    const flat = (point) => [point[0], point[axis]];
    for (const other of state?.others ?? []) if (other.position) sheet.dot(flat(other.position), "#8fa3b8", 4);
    if (path) sheet.line(path.map(flat), PATH);
    if (bounce) sheet.dot(flat(bounce.position), LANDING);
    if (ball?.intercept) sheet.dot(flat(ball.intercept.position), INTERCEPT);
    if (ball?.position) sheet.dot(flat(ball.position), BALL);
  }
  if (bounce) above.line(ellipse(bounce.position, bounce.covariance), LANDING);
  const place = (position) => position && `(${position.map((value) => value.toFixed(2)).join(", ")}) m`;
  const toGo = (at) => (at.t_ns > state.t_capture_ns ? ` in ${((at.t_ns - state.t_capture_ns) / 1e9).toFixed(2)} s` : ", past");
  const moment = (at) => at && place(at.position) + toGo(at);
  list("ball", {
    ball: ball && `${ball.id}, ${ball.source}, ${place(ball.position) ?? "pixels only"}`,
    bounce: moment(bounce),
    intercept: moment(ball?.intercept) ?? ball?.intercept_reason?.replaceAll("_", " "),
  });
}

function drawHealth({ state, latencies_ms: latencies = [], quantiles_ms: quantiles, endpoint }) {
  const top = Math.max(5, ...latencies) * 1.1;
  frame(get("latency"), 0, 300, 0, 50).line(latencies.map((ms, index) => [index, (50 * ms) / top]), PATH, 1.5);
  list("times", { "median, 99th percentile": quantiles && `${quantiles.map((ms) => ms.toFixed(1)).join(", ")} ms`, "top of the plot": `${top.toFixed(1)} ms` });
  const health = state?.health;
  list("health", {
    service: state ? `${state.origin} on ${health?.device}, ${endpoint}` : endpoint,
    frames: state && `${state.frame ?? "none"}, ${health?.frames_dropped} dropped`,
    "camera delay": health?.capture_delay && `${health.capture_delay_ms} ms, ${health.capture_delay}`,
    "disparity drift": health?.disparity_offset_px == null ? null : `${health.disparity_offset_px.toFixed(2)} px`,
    "poses dropped": Object.entries(health?.poses_dropped ?? {}).map(([why, count]) => `${count} ${why}`).join(", ") || null,
    "landing error": health?.landing_error_m == null ? null : `${health.landing_error_m.toFixed(2)} m, 0.35 s ahead`,
    ...Object.fromEntries(Object.entries(health?.cameras ?? {}).map(([name, one]) => [`camera ${name}`, `${one.status}, ${one.delay_ms?.toFixed(0) ?? "–"} ms late`])),
  });
}

// The page cannot know what a robot does, so it never says that one holds still.
function verdict({ state, lost, why_not: whyNot, silent_s: silent, advice }) {
  if (lost) return ["state unknown", "unknown", "This page has lost its connection. The service and the robot may still be running."];
  if (isRecording) return [`recorded: ${state?.status ?? "nothing"}`, "idle", advice ?? ""];
  if (!state) return silent ? ["service gone", "", `No message has come for ${silent.toFixed(0)} s.`] : ["no messages", "", whyNot];
  if (!whyNot) return ["may act", "usable", "Controllers get this state, and a robot may act on it."];
  return advice ? [state.status, "", advice] : [state.status, "idle", `Not a state to act on: ${whyNot}.`];
}

function drawStatus(now) {
  const [textContent, className, reason] = verdict(now);
  Object.assign(get("status"), { textContent, className });
  get("reason").textContent = reason;
  get("warnings").textContent = (now.warnings ?? []).join(" ");
  get("caution").hidden = get("speed").hidden = isRecording;
  get("player").hidden = !isRecording;
}

function secondsIn() {
  const time = get("time");
  if (playedAt !== null) [time.value, playedAt] = [+time.value + (performance.now() - playedAt) / 1000, performance.now()];
  get("play").textContent = playedAt === null ? "Play" : "Pause";
  get("clock").textContent = `${(+time.value).toFixed(2)} s`;
  return time.value;
}

get("play").addEventListener("click", () => (playedAt = playedAt === null ? performance.now() : null));
for (;;) {
  const pause = new Promise((wake) => setTimeout(wake, playedAt === null ? PERIOD_MS : PERIOD_MS / 3));
  const asking = isRecording ? { method: "POST", body: secondsIn() } : { signal: AbortSignal.timeout(PATIENCE_MS) };
  const now = await fetch("now.json", asking)
    .then((reply) => reply.json())
    .catch(() => ({ lost: true }));
  court = now.court ?? court;
  if (now.duration_s !== undefined) [isRecording, get("time").max] = [true, now.duration_s];
  drawStatus(now);
  await drawEyes(now.picture).catch(() => drawEyes(null));
  if (court) drawCourt(now);
  drawHealth(now);
  await pause;
}
