// The live page. People's text enters it only as text nodes.

const EVERY = 1000; // ms
const $ = (id) => document.getElementById(id);
const plotlyLoaded = new Promise((resume) => addEventListener("load", resume)); // Stop works sooner
let wanted = new URLSearchParams(location.search).get("run"); // null follows the daemon
let token, daemon, shown = {}, choice = {}, parts = {};
let looking = false, lookAgain = false, dragging = false;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Leaves an unchanged list alone, so that an open menu stays open and selected text stays selected.
function fill(parent, items, make) {
  const now = JSON.stringify(items);
  if (parent.filled !== now) parent.replaceChildren(...items.map(make));
  parent.filled = now;
}

function say(target, text) {
  if (target.textContent !== (text ?? "")) target.textContent = text ?? "";
}

async function ask(path, body, patience = 10_000) {
  const post = body && { method: "POST", headers: { "X-Token": token }, body: JSON.stringify(body) };
  const response = await fetch(path, { ...post, signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

async function stop(retry = true) {
  $("stopped").className = "banner";
  say($("stopped"), "Stopping…");
  try {
    await ask("stop", {});
    say($("stopped"), `The daemon took the stop at ${new Date().toLocaleTimeString("en-GB")}.`);
  } catch (error) {
    if (error.status === 403 && retry) return poll().then(() => stop(false)); // for a fresh token
    $("stopped").className = "banner alarm";
    say($("stopped"), `THE STOP WAS NOT CONFIRMED: ${error.message}. Use the emergency stop.`);
  }
}

async function poll() {
  const before = daemon?.status;
  const live = !document.hidden && (!wanted || wanted === before?.run?.id);
  try {
    daemon = await ask(live ? "status?live" : "status");
    token = daemon.token;
  } catch {
    daemon = { problem: "this page's server does not answer; start `smartair view` again" };
  }
  const now = daemon.status;
  if (now?.state === "running" && before?.state !== "running") say($("stopped"), "");
  showDaemon(daemon);
  const turning = (status) => `${status?.run?.id} ${status?.run?.state} ${status?.queue}`;
  if (turning(now) !== turning(before)) listRuns();
}

function showDaemon({ status, problem, facts }) {
  const missed = problem && (!wanted || !$("health").hidden); // a past run needs no daemon
  const state = status?.state ?? (missed ? "out of reach" : "no daemon");
  say($("state"), state);
  $("state").dataset.state = state;
  document.title = `${state} · smartair`;
  say($("unreachable"), missed ? `The daemon is out of reach: ${problem}. Nothing here is live.` : "");
  const run = status?.run;
  const prompt = run?.waiting_for ?? (state === "paused" ? `${run.reason}; \`smartair resume\` goes on` : null);
  say($("waiting"), prompt && `Waiting: ${prompt}`);
  $("health").classList.toggle("stale", !status);
  showLog();
  if (!status) return;
  say($("rig"), status.rig);
  $("simulated").hidden = !status.simulated;
  $("health").hidden = false;
  fill($("devices"), Object.entries(status.devices), ([role, { healthy, fault, identity }]) =>
    element("li", { className: healthy ? "" : "error" }, role, element("small", {}, fault ?? identity ?? "")));
  fill($("facts"), facts, ([label, value]) => element("li", {}, `${label}: ${value}`));
}

function showLog() {
  fill($("log"), shown.log ?? daemon?.log ?? [], ({ time, level, text }) => {
    const clock = new Date(time).toLocaleTimeString("en-GB");
    return element("li", { className: level }, element("time", { title: time }, clock), text);
  });
}

async function listRuns() {
  const runs = await ask("runs").catch(() => null);
  if (!runs) return;
  const options = [["Follow the daemon", ""], ...runs.reverse().map(({ id, state }) => [`${id}, ${state}`, id])];
  fill($("runs"), options, (option) => new Option(...option));
  $("runs").value = wanted ?? "";
}

// One request at a time, so that the browser always has a connection free for Stop.
async function look() {
  lookAgain = looking;
  if (looking) return;
  looking = true;
  try {
    const answer = await ask("look", { run: wanted, choice, held: Object.keys(parts) }, 120_000);
    await plotlyLoaded;
    if (!dragging) await showRun(answer);
  } catch (error) {
    say($("problem"), `The figures are not being updated: ${error.message}`);
  }
  looking = false;
  if (lookAgain) look();
}

async function showRun(answer) {
  const { run, problem, controls = {}, headline = [], panels = [] } = answer;
  const known = { ...parts, ...answer.parts };
  parts = Object.fromEntries(panels.flatMap((panel) => panel.parts).map((name) => [name, known[name]]));
  const anotherRun = run?.submitted !== shown.run?.submitted;
  shown = answer;
  say($("name"), run && (run.name || run.kind));
  const doing = run?.state === "running" && run.step;
  say($("outcome"), run && [run.id, doing || run.state, run.reason].filter(Boolean).join(" · "));
  say($("problem"), problem);
  $("simulated-run").hidden = !run?.simulated || !$("simulated").hidden;
  fill($("headline"), headline, ([label, value]) =>
    element("div", {}, element("dt", {}, label), element("dd", {}, value)));
  showLog();
  if (!lookAgain) showControls(controls);
  for (const frame of [...$("panels").children]) {
    if (anotherRun || !panels.some(({ name }) => name === frame.id)) {
      Plotly.purge(frame.querySelector(".plot"));
      frame.remove();
    }
  }
  for (const [place, panel] of panels.entries()) await showPanel(panel, place);
}

function showControls(controls) {
  $("controls").hidden = !Object.keys(controls).length;
  for (const input of $("controls").querySelectorAll("select, input")) {
    const { options, places, value } = controls[input.id] ?? {};
    input.parentElement.hidden = value === undefined;
    if (options) fill(input, Object.entries(options), ([name, title]) => new Option(title, name));
    if (places) input.max = places.length - 1;
    if (input.value !== String(value)) input.value = value;
  }
}

async function showPanel(panel, place) {
  const frame = $(panel.name) ?? $("panels").appendChild(element("figure", { id: panel.name },
    element("h2"), element("div", { className: "plot" }), element("figcaption")));
  const [title, plot, caption] = frame.children;
  frame.style.order = place;
  frame.classList.toggle("wide", panel.wide);
  say(title, panel.title);
  say(caption, panel.caption);
  const picture = `${panel.parts} ${frame.clientWidth}`;
  if (frame.drawn === picture) return;
  // Copies, as plotly writes the viewer's zoom into what it is given.
  const [layout, ...data] = panel.parts.map((name) => structuredClone(parts[name]));
  await draw(plot, data, layout);
  frame.drawn = picture;
  // Between figures, this one is painted and a click on Stop gets through.
  await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
}

function choose(changes) {
  Object.assign(choice, changes);
  look();
}

$("stop").onclick = () => stop();
for (const id of ["quantity", "overlay", "pair"]) $(id).onchange = () => choose({ [id]: $(id).value });
$("axis").onchange = ({ target }) => choose({ axis: target.value, place: null });
$("place").oninput = ({ target }) => choose({ place: shown.controls.place.places[target.value] });
$("runs").onfocus = listRuns;
$("runs").onchange = ({ target }) => {
  wanted = target.value || null;
  history.replaceState(null, "", wanted ? `?${new URLSearchParams({ run: wanted })}` : location.pathname);
  look();
};
// Drawing in the middle of a drag would throw the view back to where the drag began.
$("panels").addEventListener("pointerdown", () => (dragging = true), true);
addEventListener("pointerup", () => (dragging = false), true);
addEventListener("pointermove", ({ buttons }) => (dragging &&= buttons > 0), true);
addEventListener("pointercancel", () => (dragging = false), true);

async function tick() {
  const due = performance.now() + EVERY;
  await poll();
  if (!document.hidden && !looking) look();
  setTimeout(tick, due - performance.now());
}

listRuns();
tick();
