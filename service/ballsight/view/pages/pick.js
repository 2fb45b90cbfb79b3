import { cross, get, pixel } from "./court.js";

const wanted = await (await fetch("wanted.json")).json(), pixels = [];
const image = Object.assign(new Image(), { src: "frame.png" });
await image.decode();

function draw() {
  const pen = Object.assign(get("picture"), { width: image.width, height: image.height }).getContext("2d");
  pen.drawImage(image, 0, 0);
  for (const [u, v] of pixels) cross(pen, u + 0.5, v + 0.5, "#ff78ff");
  get("done").disabled = pixels.length < wanted.length;
  get("ask").textContent = get("done").disabled ? `Click ${wanted[pixels.length]}` : "Is that right?";
}

get("picture").onclick = (event) => draw(pixels.length < wanted.length && pixels.push(pixel(event).map((value) => value - 0.5)));
get("undo").onclick = () => draw(pixels.pop());
get("done").onclick = async () => {
  const sent = await fetch("pixels.json", { method: "POST", body: JSON.stringify(pixels) }).then((reply) => reply.json(), () => false);
  get("ask").textContent = sent ? "Done: go back to the terminal" : "ballsight does not answer";
};
draw();
