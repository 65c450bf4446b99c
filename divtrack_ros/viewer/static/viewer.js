const STATES = [["LOST", "#ff5a50"], ["UNCERTAIN", "#ffbe00"], ["TRACKING", "#3cdc50"]];
const PLOT_COLOURS = ["#56b4e9", "#e69f00", "#cc79a7", "#009e73", "#f0e442"];
const PLOT_MS = 10000;
const element = (id) => document.getElementById(id);
const camera = element("camera");

let shown = null; // the picture on screen: {bitmap, stamp, size}
let drag = null; // while a box is drawn, in pixels of the full image; the picture is held still
let targets = [];
const rows = new Map();
const histories = new Map();

async function request(path, body) {
  // The token is in the address's fragment, which browsers never send or log.
  const token = location.hash.match(/token=(.*)/)?.[1];
  const headers = token ? { Authorization: `Bearer ${decodeURIComponent(token)}` } : {};
  const post = { method: "POST", body: JSON.stringify(body), headers: { ...headers, "Content-Type": "application/json" } };
  const response = await fetch(path, { signal: AbortSignal.timeout(body ? 15000 : 3000), ...(body ? post : { headers }) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function act(path, body) {
  const reply = await request(path, body).then((r) => r.json(), (error) => ({ message: error.message }));
  element("notice").textContent = reply.message;
  element("notice").classList.toggle("refused", !reply.success);
}

async function picture(name) {
  const response = await request(`picture/${name}`);
  if (response.status === 204) return null;
  const numbers = (header) => response.headers.get(header).split(" ").map(Number);
  return { bitmap: await createImageBitmap(await response.blob()), stamp: numbers("X-Stamp"), size: numbers("X-Size") };
}

function draggedBox() {
  const [x0, y0, x1, y1] = drag;
  return [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
}

function drawCamera() {
  if (!shown) return;
  camera.width = Math.max(shown.bitmap.width, 1280);
  camera.height = Math.round((camera.width * shown.size[1]) / shown.size[0]);
  camera.style.maxWidth = `calc((100vh - 90px) * ${camera.width / camera.height})`;
  const context = camera.getContext("2d");
  const outline = (box, colour, text) => {
    const [left, top, width, height] = box.map((value) => (value * camera.width) / shown.size[0]);
    Object.assign(context, { strokeStyle: colour, fillStyle: "#000", lineWidth: 3, font: "20px system-ui" });
    context.strokeRect(left, top, width, height);
    if (text) context.fillRect(left, Math.max(top - 28, 0), context.measureText(text).width + 8, 26);
    context.fillStyle = colour;
    context.fillText(text, left + 4, Math.max(top - 8, 20));
  };
  context.drawImage(shown.bitmap, 0, 0, camera.width, camera.height);
  if (drag) outline(draggedBox(), "#fff", "");
  else for (const t of targets) outline(t.box, STATES[t.state][1], `${t.id} ${t.label.slice(0, 24)} ${STATES[t.state][0]}`);
}

function drawTargets() {
  for (const [id, row] of rows) {
    if (targets.some((target) => target.id === id)) continue;
    row.remove();
    rows.delete(id);
    histories.delete(id);
  }
  for (const target of targets) {
    if (!rows.has(target.id)) {
      const row = element("targets").insertRow();
      for (let column = 0; column < 5; column++) row.insertCell();
      const stop = Object.assign(document.createElement("button"), { textContent: "Stop" });
      stop.onclick = () => act("stop", { id: target.id });
      row.cells[4].append(stop);
      row.cells[0].style.color = PLOT_COLOURS[target.id % PLOT_COLOURS.length];
      rows.set(target.id, row);
      histories.set(target.id, []);
    }
    const cells = rows.get(target.id).cells;
    [target.id, target.label, STATES[target.state][0], target.confidence.toFixed(2)].forEach((text, column) => {
      cells[column].textContent = text;
    });
    cells[2].style.color = STATES[target.state][1];
    const history = histories.get(target.id);
    history.push([performance.now(), target.confidence]);
    while (history[0][0] < performance.now() - PLOT_MS) history.shift();
  }
}

function drawPlot() {
  const { width, height } = element("plot");
  const context = element("plot").getContext("2d");
  context.clearRect(0, 0, width, height);
  for (const [id, history] of histories) {
    Object.assign(context, { strokeStyle: PLOT_COLOURS[id % PLOT_COLOURS.length], lineWidth: 3 });
    context.beginPath();
    for (const [time, value] of history) {
      context.lineTo(width * (1 - (performance.now() - time) / PLOT_MS), height * (0.95 - 0.9 * value));
    }
    context.stroke();
  }
}

async function refreshCamera() {
  const next = await picture("camera");
  if (next && !drag) {
    shown?.bitmap.close();
    shown = next;
    drawCamera();
  }
}

async function refreshStatus() {
  let health;
  try {
    ({ targets, health } = await (await request("status")).json());
  } catch (error) {
    [targets, health] = [[], `No connection: ${error.message}`];
  }
  element("health").textContent = health;
  drawTargets();
  drawPlot();
  drawCamera();
}

async function refreshResponse() {
  const next = targets.length ? await picture("response") : null;
  // The maps come as one strip; two rows keep their captions readable.
  const half = next ? Math.ceil(next.size[0] / 130 / 2) * 130 : 390;
  const canvas = Object.assign(element("response"), { width: half, height: next ? 2 * next.size[1] : 1 });
  for (const row of next ? [0, 1] : []) canvas.getContext("2d").drawImage(next.bitmap, -row * half, row * next.size[1]);
  next?.bitmap.close();
}

async function repeat(refresh, milliseconds) {
  const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));
  for (;;) await Promise.all([pause(milliseconds), document.hidden || refresh().catch(() => pause(1000))]);
}

function pointAt(event) {
  const frame = camera.getBoundingClientRect();
  const shares = [(event.clientX - frame.left) / frame.width, (event.clientY - frame.top) / frame.height];
  return shares.map((share, axis) => Math.min(Math.max(share, 0), 1) * shown.size[axis]);
}

camera.onpointerdown = (event) => {
  if (!shown || event.button !== 0) return;
  camera.setPointerCapture(event.pointerId);
  drag = [...pointAt(event), ...pointAt(event)];
};
camera.onpointermove = (event) => {
  if (!drag) return;
  drag.splice(2, 2, ...pointAt(event));
  drawCamera();
};
camera.onpointerup = () => {
  const box = drag && draggedBox();
  drag = null;
  // A click, or the tremor in one, must not retarget a robot.
  if (!box || (Math.min(box[2], box[3]) * camera.clientWidth) / shown.size[0] < 6) return;
  act("start", { box, stamp: shown.stamp, label: element("label").value, keep_others: element("keep").checked });
};
camera.onpointercancel = () => (drag = null);
document.onkeydown = (event) => {
  if (event.key === "Escape") drag = null;
};
element("stop-all").onclick = () => act("stop", { id: 0 });

repeat(refreshCamera, 50);
repeat(refreshStatus, 50);
repeat(refreshResponse, 200);
