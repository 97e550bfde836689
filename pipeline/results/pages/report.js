// Text from the data only ever goes through textContent and attributes.
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE = 150; // sentences drawn at a time, however many there are
const COLOURS = ["#2b6cd4", "#e8710a", "#1b9e77", "#a04fc9", "#c9364f"];
const byId = (id) => document.getElementById(id);

function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const node = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function chart(title, series) {
  const values = Object.values(series).flat(), epochs = Object.values(series)[0].length;
  const low = Math.min(...values), high = Math.max(...values);
  const x = (i) => 36 + (epochs > 1 ? (160 * i) / (epochs - 1) : 80);
  const y = (value) => 100 - (90 * (value - low)) / (high - low || 1);
  const figure = add(byId("curves"), "figure"), svg = add(figure, "svg", { viewBox: "0 0 205 120", role: "img" });
  const caption = add(figure, "figcaption", {}, title);
  add(svg, "path", { d: "M32 6V104H200", fill: "none", stroke: "#dfe4ea" });
  for (const value of new Set([low, high])) add(svg, "text", { x: 0, y: y(value) + 3 }, value.toPrecision(3));
  add(svg, "text", { x: 200, y: 116, "text-anchor": "end" }, `epoch ${epochs}; the dot is the one kept`);
  Object.entries(series).forEach(([name, curve], n) => {
    const colour = COLOURS[n % COLOURS.length], kept = data.kept - 1;
    const points = curve.map((value, i) => `${x(i)},${y(value)}`).join(" ");
    add(svg, "polyline", { points, fill: "none", stroke: colour, "stroke-width": 1.5 });
    if (kept >= 0) add(svg, "circle", { cx: x(kept), cy: y(curve[kept]), r: 3, fill: colour });
    add(caption, "span", { style: `color:${colour}` }, name && ` ${name}`);
  });
}

function play(video, text, [start, end]) {
  const player = byId("player"), screen = player.querySelector("video"), caption = player.querySelector("p");
  const refuse = () => (caption.textContent = `${video.name} has moved, or this browser cannot play its format.`);
  player.hidden = false;
  caption.textContent = text;
  screen.onerror = refuse;
  screen.onloadedmetadata = () => screen.videoWidth || refuse();
  if (screen.getAttribute("src") !== video.url || !screen.videoWidth) screen.src = video.url;
  playSpan(screen, start, end);
}

function drawRow(article, video, [text, answer, truth, iou, confidence, heat]) {
  const row = add(article, "div", { class: "row" });
  const sentence = add(row, "div", { class: "sentence" }, text), lane = add(row, "div", { class: "lane" });
  const strip = add(lane, "canvas", { width: heat.length, height: 1 }).getContext("2d");
  const pixels = strip.createImageData(heat.length, 1);
  [...heat].forEach((digit, i) => pixels.data.set([232, 113, 10, 17 * parseInt(digit, 16)], 4 * i));
  strip.putImageData(pixels, 0, 0);
  for (const [kind, span] of Object.entries({ truth, answer })) {
    if (!span) continue;
    const title = `${kind}: ${span[0].toFixed(1)} to ${span[1].toFixed(1)} s`;
    const [left, right] = span.map((time) => (100 * time) / video.duration);
    const bar = add(lane, "button", { class: kind, title, style: `left:${left}%;width:${Math.max(right - left, 0)}%` });
    if (video.url) bar.onclick = () => play(video, `${text} (${title})`, span);
    if (kind === "answer") sentence.onclick = bar.onclick;
  }
  const figures = [iou === null ? "no times" : `IoU ${iou.toFixed(2)}`];
  if (confidence !== null) figures.push(`expected ${confidence.toFixed(2)}`);
  add(row, "div", { class: "quiet" }, figures.join(", "));
}

function* rows(videos) {
  for (const video of videos) {
    const article = add(byId("videos"), "article", { class: video.url ? "playable" : "" });
    const score = video.miou === null ? "" : `, mIoU ${(100 * video.miou).toFixed(1)}`;
    add(add(article, "h3", {}, video.name), "span", { class: "quiet" }, `${video.duration.toFixed(1)} s${score}`);
    for (const sentence of video.sentences) yield drawRow(article, video, sentence);
  }
}

let waiting;
function more() {
  for (let n = 0; n < PAGE; n++) byId("more").hidden = waiting.next().done;
}

function list() {
  const wanted = byId("search").value.trim().toLowerCase(), sign = Number(byId("order").value);
  const holds = (text) => text.toLowerCase().includes(wanted);
  const rank = (video) => (video.miou === null ? 2 : sign * video.miou);
  const videos = data.videos.filter((video) => holds(video.name) || video.sentences.some(([text]) => holds(text)));
  byId("count").textContent = `${videos.length.toLocaleString("en")} of ${data.videos.length.toLocaleString("en")}`;
  byId("videos").replaceChildren();
  waiting = rows(videos.sort((a, b) => rank(a) - rank(b)));
  more();
}

for (const [title, series] of data.charts) chart(title, series);
byId("order").onchange = byId("search").oninput = list;
byId("more").onclick = more;
byId("close").onclick = () => {
  byId("player").hidden = true;
  document.querySelector("video").pause();
};
list();
new IntersectionObserver(([seen]) => seen.isIntersecting && more(), { rootMargin: "600px" }).observe(byId("more"));
