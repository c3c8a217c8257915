// Charts as SVG, drawn at the size of their box so that text stays legible on a phone.
import { svg } from "./dom.js";

const MARGIN = { left: 52, right: 14, top: 12, bottom: 38 };
const isNumber = Number.isFinite;

export const brief = (value, digits = 4) =>
  value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6)
    ? Number(value.toPrecision(3)).toExponential()
    : String(Number(value.toPrecision(digits)));

function extent(values, padding) {
  const known = values.filter(isNumber);
  const low = known.reduce((a, b) => Math.min(a, b), known[0] ?? 0);
  const high = known.reduce((a, b) => Math.max(a, b), known[0] ?? 1);
  const pad = high > low ? padding * (high - low) : Math.abs(low) / 10 || 1;
  return [low - pad, high + pad];
}

function ticks([low, high], most, least = 0) {
  const rough = (high - low) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(least, power * [1, 2, 5, 10].find((one) => one * power >= rough));
  const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count > 0 ? count : 0 }, (_, index) => (first + index) * step);
}

/** Empties the box, draws axes in it, and returns the scales and a way to add marks. */
function frame(box, { height, xs, ys, xLabel, title, wholeX = false }) {
  const right = box.clientWidth - MARGIN.right, bottom = height - MARGIN.bottom;
  const scale = ([low, high], from, to) => (value) =>
    from + (to - from) * Math.min(Math.max((value - low) / (high - low), 0), 1);
  const x = scale(xs, MARGIN.left, right), y = scale(ys, bottom, MARGIN.top);
  const root = svg("svg", { width: box.clientWidth, height, role: "img", "aria-label": title });
  const add = (...parts) => root.appendChild(svg(...parts));
  const rule = (value, kind) =>
    add("line", { class: kind, x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) });
  for (const value of ticks(ys, height / 40)) {
    rule(value, "grid");
    add("text", { class: "end", x: MARGIN.left - 8, y: y(value) + 4 }, brief(value, 6));
  }
  for (const value of ticks(xs, right / 75, wholeX ? 1 : 0)) {
    add("text", { x: x(value), y: bottom + 16 }, wholeX ? String(value) : brief(value, 7));
  }
  add("line", { class: "axis", x1: MARGIN.left, x2: right, y1: bottom, y2: bottom });
  add("text", { x: (MARGIN.left + right) / 2, y: height - 4 }, xLabel);
  box.replaceChildren(root);
  return { x, y, add, rule, bottom };
}

/** The features that lie on the axis, in its order, in runs that end at the axis' gaps. */
function layout(cage) {
  const axis = cage.axis ?? cage.usual.low.map((_, index) => index);
  const bins = [...axis.keys()].filter((bin) => isNumber(axis[bin])).sort((a, b) => axis[a] - axis[b]);
  const step = (place) => axis[bins[place]] - axis[bins[place - 1]] || 0;
  const runs = [];
  bins.forEach((bin, place) => {
    const isGap = step(place) > 8 * Math.max(step(place - 1), step(place + 1));
    if (!place || isGap) runs.push([]);
    runs.at(-1).push(bin);
  });
  const xLabel = cage.axis ? cage.axis_unit || "Axis" : "Feature";
  return { axis, bins, runs, scales: { xs: extent(axis, 0.01), xLabel, wholeX: !cage.axis } };
}

/** A path that lifts the pen at each missing value. */
function trace(bins, axis, values, { x, y }) {
  const point = (bin, place) => {
    const move = isNumber(values[bins[place - 1]]) ? "L" : "M";
    return `${move}${x(axis[bin]).toFixed(1)} ${y(values[bin]).toFixed(1)}`;
  };
  return bins.map((bin, place) => (isNumber(values[bin]) ? point(bin, place) : "")).join("");
}

export function drawSpectrum(box, cage, { spectrum, mended, faulty, position }) {
  const { axis, bins, runs, scales } = layout(cage), { low, high } = cage.usual;
  const ys = extent(bins.flatMap((bin) => [spectrum[bin], mended?.[bin], low[bin], high[bin]]), 0.06);
  const plot = frame(box, { ...scales, ys, height: 260, title: "The spectrum" });
  const mark = (from, to) => {
    const [left, width] = [plot.x(from) - 4, plot.x(to) - plot.x(from) + 8];
    plot.add("rect", { class: "fault", x: left, width, y: MARGIN.top, height: plot.bottom - MARGIN.top });
  };
  let start;
  bins.forEach((bin, place) => {
    if (faulty[bin] && !faulty[bins[place - 1]]) start = bin;
    if (faulty[bin] && !faulty[bins[place + 1]]) mark(axis[start], axis[bin]);
  });
  if (isNumber(position) && !faulty.includes(true)) mark(position, position);
  for (const run of runs) {
    const back = trace([...run].reverse(), axis, low, plot).replace("M", "L");
    plot.add("path", { class: "usual", d: trace(run, axis, high, plot) + back });
    if (mended) plot.add("path", { class: "mended", d: trace(run, axis, mended, plot) });
    plot.add("path", { class: "measured", d: trace(run, axis, spectrum, plot) });
  }
}

export function drawExplanation(box, cage, values) {
  const { axis, bins, scales } = layout(cage);
  const ys = extent([0, ...bins.map((bin) => values[bin])], 0.08);
  const { x, y, add } = frame(box, { ...scales, ys, height: 130, title: "Each bin's part" });
  const bar = (bin) => `M${x(axis[bin]).toFixed(1)} ${y(0)}V${y(values[bin] ?? 0).toFixed(1)}`;
  add("path", { class: "bars", d: bins.map(bar).join("") });
}

/**
 * `points` have a number, a value, perhaps an error, and whether they were accepted. One beyond
 * `range` is drawn at the edge, so that a wild value does not flatten the rest.
 */
export function drawControl(box, { points, centre, limits, range, title }, onPick) {
  const numbers = points.map((point) => point.number);
  const xs = [Math.min(...numbers) - 0.7, Math.max(...numbers) + 0.7], ys = extent(range, 0.12);
  const plot = frame(box, { xs, ys, height: 230, xLabel: "Verdict number", title, wholeX: true });
  if (isNumber(centre)) plot.rule(centre, "centre");
  for (const limit of limits.filter(isNumber)) plot.rule(limit, "limit");
  const kept = points.filter((point) => point.accepted);
  const joined = kept.map((point) => `${plot.x(point.number)},${plot.y(point.value)}`);
  plot.add("polyline", { class: "joining", points: joined.join(" ") });
  for (const { number, value, error, accepted, label } of points) {
    const x = plot.x(number), y = plot.y(value);
    const reach = accepted && error ? `M${x} ${plot.y(value - error)}V${plot.y(value + error)}` : "";
    plot.add(
      "g",
      { class: `point ${accepted ? "accepted" : "rejected"}` },
      svg("title", {}, label),
      svg("circle", { class: "target", cx: x, cy: y, r: 9 }),
      svg("path", { d: accepted ? reach : `M${x - 3.5} ${y - 3.5}l7 7m0 -7l-7 7` }),
      accepted && svg("circle", { cx: x, cy: y, r: points.length > 50 ? 2.3 : 3.2 }),
    ).addEventListener("click", () => onPick(number));
  }
}
