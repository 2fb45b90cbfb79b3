// Drawing on a canvas, in pixels or in metres.

export const get = (id) => document.getElementById(id);

export function cross(pen, x, y, colour, scale) {
  pen.beginPath();
  for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
    pen.moveTo(x + 3 * scale * dx, y + 3 * scale * dy);
    pen.lineTo(x + 10 * scale * dx, y + 10 * scale * dy);
  }
  Object.assign(pen, { strokeStyle: colour, lineWidth: 2 * scale }).stroke();
}

export function pixel(event) {
  const box = event.target.getBoundingClientRect(), scale = event.target.width / box.width;
  return [(event.clientX - box.left) * scale, (event.clientY - box.top) * scale];
}

export function frame(canvas, left, right, bottom, top) {
  const scale = canvas.width / (right - left);
  canvas.height = Math.round(scale * (top - bottom));
  const pen = canvas.getContext("2d"), zoom = canvas.width / (canvas.clientWidth || canvas.width); // marks keep their size on any screen
  const pixel = ([a, b]) => [(a - left) * scale, (top - b) * scale];
  pen.fillStyle = "#17314f";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  return {
    line(points, colour, width = 2) {
      pen.beginPath();
      for (const point of points) pen.lineTo(...pixel(point));
      Object.assign(pen, { strokeStyle: colour, lineWidth: width * zoom }).stroke();
    },
    dot(point, colour, radius = 5) {
      pen.beginPath();
      pen.arc(...pixel(point), radius * zoom, 0, 2 * Math.PI);
      Object.assign(pen, { fillStyle: colour }).fill();
    },
    place: (event) => [left + (event.offsetX / canvas.clientWidth) * (right - left), top - (event.offsetY / canvas.clientHeight) * (top - bottom)],
  };
}

export function fromAbove(canvas, court) {
  const sheet = frame(canvas, -2.5, court.length_m + 2.5, -7, 7);
  for (const outline of court.outlines_m) sheet.line(outline, "#8fa3b8", 1);
  return sheet;
}
