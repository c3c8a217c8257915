import { brief, drawControl, drawExplanation, drawSpectrum } from "./charts.js";
import { byId, html } from "./dom.js";

const LISTED = 1000, CHARTED = 100, POLL_MS = 3000;
const FEWEST_FOR_LIMITS = 8, MEAN_RANGE_IN_SIGMAS = 1.128;
const known = new Map(); // a verdict's number -> { record, item }
let cage, polledUpTo = 0, shown, isCutOff = false;

async function ask(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { ...options, headers, cache: "no-store" }).catch(() => {
    throw new Error("The service does not answer. Check that it is running.");
  });
  byId("login").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(token ? "That is not the token." : "");
  const body = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new Error(body.detail);
  return body;
}

function complain(text) {
  byId("problem").textContent = text;
  byId("problem").hidden = !text;
}

// Verdicts

/** The error to two digits, and the value to the same place. */
function amount(value, error) {
  if (!(error > 0)) return [brief(value), ""];
  const places = 1 - Math.floor(Math.log10(error));
  if (places > 6 || Math.abs(value) >= 1e9) return [value.toExponential(3), ` ± ${brief(error, 2)}`];
  return [value.toFixed(Math.max(places, 0)), ` ± ${error.toFixed(Math.max(places, 0))}`];
}

function outcome(record, prefix) {
  const field = (name) => record[prefix + name], accepted = field("accepted");
  const word = `${prefix && "Mended, "}${accepted ? "accepted" : "rejected"}`;
  const values = cage.targets.filter((name) => field(`prediction_${name}`) != null).map((name) => {
    const [value, error] = amount(field(`prediction_${name}`), field(`expected_error_${name}`));
    return html("span", { class: "value" }, html("span", {}, `${name} `), html("strong", {}, value), error);
  });
  return html(
    "span",
    { class: `outcome ${accepted ? "accepted" : "rejected"}` },
    html("span", { class: "pill" }, word),
    html("span", { class: "values" }, values),
    [field("reason"), field("flags")].map((text) => text && html("span", { class: "reason" }, text)),
  );
}

const outcomes = (record) => [outcome(record, ""), record.repaired && outcome(record, "repaired_")];

function when(record) {
  const time = new Date(record.time), isToday = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], { timeStyle: "short", dateStyle: isToday ? undefined : "medium" });
}

function listItem(record) {
  const label = html("span", { class: "label" }, html("bdi", { class: "id" }, String(record.id)));
  label.append(html("span", { class: "aside" }, `No. ${record.number} · ${when(record)}`));
  const button = html("button", { type: "button" }, label, outcomes(record));
  button.addEventListener("click", () => openDetail(record.number));
  return html("li", {}, button);
}

const newestFirst = () => [...known.values()].sort((a, b) => b.record.number - a.record.number);

function take(records) {
  const fresh = records.slice(-LISTED).filter((record) => !known.has(record.number));
  if (!fresh.length) return;
  for (const record of fresh) known.set(record.number, { record, item: listItem(record) });
  const list = byId("verdicts"), all = newestFirst();
  for (const { record, item } of all.splice(LISTED)) {
    item.remove();
    known.delete(record.number);
  }
  // Items that are there stay in place, and so keep the keyboard's focus.
  all.forEach(({ item }, place) => item.isConnected || list.insertBefore(item, list.children[place] ?? null));
  const accepted = all.filter(({ record }) => record.accepted).length;
  byId("tally").textContent = `${accepted} accepted, ${all.length - accepted} rejected`;
  byId("empty").hidden = true;
  drawTrend();
}

// The control chart

const mean = (values) => values.reduce((a, b) => a + b, 0) / values.length;

function targetChart(records, name) {
  const points = records.filter((record) => record[`prediction_${name}`] != null).map((record) => {
    const [value, error] = [record[`prediction_${name}`], record[`expected_error_${name}`]];
    return { ...record, value, error, label: `${record.id}: ${amount(value, error).join("")}` };
  });
  const kept = points.filter((point) => point.accepted), values = kept.map((point) => point.value);
  const range = (kept.length ? kept : points).flatMap(({ value, error }) => [value - error, value + error]);
  if (kept.length < FEWEST_FOR_LIMITS) {
    const note = `× marks a rejected spectrum. Limits appear after ${FEWEST_FOR_LIMITS} accepted ones.`;
    return { points, limits: [], range, note };
  }
  const steps = values.slice(1).map((value, place) => Math.abs(value - values[place]));
  const centre = mean(values), reach = (3 * mean(steps)) / MEAN_RANGE_IN_SIGMAS;
  const limits = [centre - reach, centre + reach];
  const note = `Mean ${brief(centre, 3)}, with limits at ± ${brief(reach, 3)}: three standard deviations of the accepted values shown. × marks a rejected spectrum.`;
  return { points, centre, limits, range: [...range, ...limits], note };
}

function riskChart(records) {
  const points = records.map((record) => {
    const label = `${record.id}: ${record.risk == null ? record.code : `risk ${brief(record.risk, 3)}`}`;
    return { ...record, value: record.risk ?? Infinity, label };
  });
  const range = [cage.threshold, ...records.map((record) => record.risk && Math.min(record.risk, cage.threshold + 3))];
  return { points, limits: [cage.threshold], range, note: "Spectra above the dashed line are rejected (×)." };
}

function drawTrend() {
  const records = newestFirst().slice(0, CHARTED).map(({ record }) => record).reverse();
  const target = cage.targets[byId("series").selectedIndex];
  const chart = target === undefined ? riskChart(records) : targetChart(records, target);
  byId("control").replaceChildren();
  byId("control-note").textContent = chart.points.length ? chart.note : "Recent samples will be charted here.";
  if (chart.points.length) drawControl(byId("control"), { ...chart, title: `Recent ${target ?? "risk"}` }, openDetail);
}

// One spectrum

function drawDetail() {
  const { spectrum, mended, faulty, position, explanation } = shown;
  if (!spectrum?.some(Number.isFinite)) return;
  drawSpectrum(byId("spectrum"), cage, shown);
  const hasFault = faulty.includes(true) || position != null;
  const keys = { measured: "As measured", usual: "Usual range", fault: hasFault && "Fault", mended: mended && "Without the fault" };
  const entries = Object.entries(keys).filter(([, text]) => text);
  byId("spectrum-key").replaceChildren(...entries.map(([kind, text]) => html("span", { class: kind }, text)));
  if (!explanation?.values) return;
  byId("why-title").textContent = "Where its risk comes from";
  drawExplanation(byId("why"), cage, explanation.values.risk);
}

async function openDetail(number) {
  const { record } = known.get(number), own = (shown = {});
  for (const id of ["spectrum", "spectrum-key", "why-title", "why"]) byId(id).replaceChildren();
  byId("detail-id").textContent = record.id;
  byId("detail-verdict").replaceChildren(...outcomes(record).filter(Boolean));
  const checksums = `input ${record.input_sha256.slice(0, 12)} · cage ${record.cage_sha256.slice(0, 12)}`;
  byId("detail-log").textContent = `No. ${number} · ${new Date(record.time).toLocaleString()} · ${checksums}`;
  byId("detail").showModal();
  // The spectrum comes first, since explaining can take a while.
  const queries = record.accepted || record.risk == null ? [""] : ["", "?explain=true"];
  try {
    for (const query of queries) {
      Object.assign(own, await ask(`verdicts/${number}${query}`));
      if (own === shown) drawDetail();
    }
  } catch (error) {
    if (own === shown) byId("spectrum-key").textContent = error.message;
  }
}

// Talking to the service

async function upload(files) {
  if (!files.length || !cage) return;
  const body = new FormData(), title = byId("drop-title");
  for (const file of files) body.append("files", file);
  body.append("repair", byId("repair").checked);
  title.textContent = `Judging ${files.length} file${files.length > 1 ? "s" : ""}…`;
  try {
    take((await ask("assess/files", { method: "POST", body })).verdicts);
    complain("");
    await refresh();
  } catch (error) {
    complain(`Nothing was judged. ${error.message}`);
  }
  title.textContent = "Drop files of spectra here";
}

function introduce() {
  document.title = `${cage.name} · spectracage`;
  byId("name").textContent = cage.name;
  byId("promise").textContent = cage.promise;
  byId("repair-row").hidden = !cage.can_repair;
  byId("series").replaceChildren(...[...cage.targets, "Risk"].map((name) => html("option", {}, name)));
  document.querySelector("main").hidden = false;
  drawTrend();
}

function showState(text, kind) {
  byId("state").textContent = text;
  byId("state").className = `pill ${kind}`;
}

async function refresh() {
  try {
    const health = await ask("health"), { drift } = health;
    if (cage && (health.cage_sha256 !== cage.sha256 || health.verdicts < polledUpTo)) location.reload();
    if (!cage) {
      cage = await ask("cage");
      introduce();
    }
    if (health.verdicts > polledUpTo) take((await ask(`verdicts?count=${CHARTED}&after=${polledUpTo}`)).verdicts);
    polledUpTo = Math.max(polledUpTo, health.verdicts);
    showState(drift.alarm ? "Drift alarm" : "No drift", drift.alarm ? "rejected" : "accepted");
    byId("alarm").hidden = !drift.alarm;
    byId("alarm-text").textContent = drift.sentence;
    if (isCutOff) complain("");
    isCutOff = false;
  } catch (error) {
    showState(byId("login").hidden ? "No answer" : "Locked", "");
    complain(error.message);
    isCutOff = true;
  }
}

function on(target, type, listener) {
  (typeof target === "string" ? byId(target) : target).addEventListener(type, listener);
}

on("files", "change", ({ target }) => {
  upload([...target.files]);
  target.value = ""; // so that the same file can be chosen again
});
on(document, "dragover", (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
});
on(document, "dragleave", () => byId("drop").classList.remove("over"));
on(document, "drop", (event) => {
  event.preventDefault();
  byId("drop").classList.remove("over");
  upload([...event.dataTransfer.files]);
});
on("login", "submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim().replace(/[^!-~]/g, "?"));
  refresh();
});
on("new-monitor", "click", () => {
  if (!confirm("Has the cause been dealt with? A new drift monitor will start from now.")) return;
  ask("monitor", { method: "POST" }).then(refresh, (error) => complain(error.message));
});
on("series", "change", drawTrend);
on("detail", "click", ({ target, offsetX, offsetY }) => {
  const isOutside = offsetX < 0 || offsetY < 0 || offsetX > target.offsetWidth || offsetY > target.offsetHeight;
  if (target === byId("detail") && isOutside) target.close();
});
on(window, "resize", () => {
  if (cage) drawTrend();
  if (byId("detail").open) drawDetail();
});

(async function poll() {
  await refresh();
  setTimeout(poll, POLL_MS);
})();
