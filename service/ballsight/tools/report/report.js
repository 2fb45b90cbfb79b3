const get = (id) => document.getElementById(id);
const leads = JSON.parse(get("curves").dataset.leads);
const CURVES = { landing: ["landing error", "#c2482f", []], stated: ["its stated standard deviation", "#c2482f", [8, 8]], intercept: ["intercept error", "#7b3fb5", []] };
const x = (lead) => 960 - 850 * lead, y = (metres) => 520 - 125 * Math.log10(Math.min(10, Math.max(0.001, metres)) / 0.001);

function draw(curves) {
  const pen = get("curves").getContext("2d");
  const write = (text, left, top, fillStyle = "#55606b") => Object.assign(pen, { fillStyle, font: "26px system-ui" }).fillText(text, left, top);
  const line = (points, strokeStyle, lineWidth, dashes = []) => {
    pen.beginPath();
    pen.setLineDash(dashes);
    for (const point of points) pen.lineTo(...point);
    Object.assign(pen, { strokeStyle, lineWidth }).stroke();
  };
  pen.reset();
  for (const [metres, name] of [[0.001, "1 mm"], [0.01, "1 cm"], [0.1, "10 cm"], [1, "1 m"], [10, "10 m"]]) {
    line([[x(1), y(metres)], [x(0), y(metres)]], "#dde2e7", 2);
    write(name, 10, y(metres) + 9);
  }
  for (const lead of [1, 0.8, 0.6, 0.4, 0.2, 0]) write(lead, x(lead) - 14, 555);
  write("time to go (s)", 450, 590);
  Object.entries(CURVES).forEach(([kind, [name, colour, dashes]], row) => {
    line((curves[kind] ?? []).flatMap((metres, index) => (metres === null ? [] : [[x(leads[index]), y(metres)]])), colour, 4, dashes);
    line([[510, 46 + 32 * row], [560, 46 + 32 * row]], colour, 4, dashes);
    write(name, 570, 55 + 32 * row, colour);
  });
}

function choose(row) {
  if (!row) return;
  const { shot, curves } = row.dataset, video = get(`video-${shot}`)?.content.textContent;
  document.querySelector(".chosen")?.classList.remove("chosen");
  row.classList.add("chosen");
  get("detail").hidden = false;
  get("chosen").textContent = `Shot ${shot}: how its prediction converged`;
  draw(JSON.parse(curves));
  get("video").hidden = !video;
  if (video) get("video").src = video;
  get("no-video").textContent = video ? "" : `This page has no video of it. If the session was recorded with video, add --videos ${shot}, or open the recording with ballsight view.`;
  get("detail").scrollIntoView({ block: "nearest" });
}

get("list").addEventListener("click", (event) => choose(event.target.closest("[data-shot]")));
get("list").addEventListener("keydown", (event) => event.key === "Enter" && choose(event.target.closest("[data-shot]")));
