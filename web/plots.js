// The last minute of the server's speed and cache use, over all of its clients.
import { readMetrics } from "./api.js";

const POINTS = 60;

const describeSpeed = (rate, peak) => `${rate.toFixed(1)} (peak ${peak.toFixed(0)})`;

function plot(figure, describe) {
  const values = Array(POINTS).fill(0);
  const { width, height } = figure.querySelector("svg").viewBox.baseVal;
  return (value) => {
    values.shift();
    values.push(value);
    const top = Math.max(...values) || 1;
    const points = values.map((v, i) => `${(i * width) / (POINTS - 1)},${height * (1 - v / top)}`);
    figure.querySelector("polyline").setAttribute("points", points.join(" "));
    figure.querySelector("output").value = describe(value, Math.max(...values));
  };
}

export async function runPlots(currentKey) {
  const addSpeed = plot(document.getElementById("speed"), describeSpeed);
  const addCache = plot(document.getElementById("cache"), (n) => `${(n / 2 ** 20).toFixed(1)} MiB`);
  for (let last; ; await new Promise((resume) => setTimeout(resume, 1000))) {
    // The chat reports a missing key or server; the plots only pause.
    const metrics = !document.hidden && (await readMetrics(currentKey()).catch(() => null));
    if (!metrics) continue;
    const read = (name) => metrics[name] ?? 0;
    const now = { tokens: read("llamacpp:tokens_predicted_total"), seconds: performance.now() / 1e3 };
    addSpeed(last ? Math.max(0, now.tokens - last.tokens) / (now.seconds - last.seconds) : 0);
    addCache(read("myna:state_in_use_bytes") + read("myna:state_cached_bytes"));
    last = now;
  }
}
