// The page's state is in its address, as #run=0&trial=12, so links and the Back button work.
// Text from users and models enters the page only as text nodes.

const CHUNK_SIZE = Number(document.body.dataset.chunkSize);
const NOTES = ["Error", "Feedback"]; // Short, and always in sight. The other sections are tabs.

const $ = (id) => document.getElementById(id);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const trialName = (index) => (index < 0 ? "initial" : String(index));
const hasFailed = (trial) => !["scored", "answered"].includes(trial.outcome);

let run; // The outline of the run that is shown, with its `position` among the page's runs.
let selected;
let rows = new Map(); // Each listed trial's element, in the list's order.
let preferredTab = "Diff";
let latestRequest = 0;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function unpack(id) {
  const bytes = Uint8Array.from(atob($(id).textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const addressOf = (trial) => `#run=${run.position}&trial=${trial.index}`;
const select = (trial) => location.assign(addressOf(trial));

async function followAddress() {
  const request = ++latestRequest;
  const address = new URLSearchParams(location.hash.slice(1));
  const position = $(`run-${address.get("run")}`) ? address.get("run") : "0";
  const outline = run?.position === position ? run : { position, ...(await unpack(`run-${position}`)) };
  const wanted = [address.get("trial"), document.body.dataset.firstTrial, outline.best_step, -1];
  const trial = wanted.map((index) => outline.trials[parseInt(index) + 1]).find(Boolean);
  const place = trial.index + 1;
  const chunk = await unpack(`texts-${position}-${Math.floor(place / CHUNK_SIZE)}`);
  if (request !== latestRequest) return; // The user has moved on meanwhile.
  selected = trial;
  if (outline !== run) showRun(outline);
  showChart();
  markSelected();
  showTrial(chunk[place % CHUNK_SIZE]);
}

function showRun(outline) {
  run = outline;
  linkTrials(run.trials);
  const best = run.best_step === null ? null : run.trials[run.best_step + 1];
  const [initial, ...trials] = run.trials;
  const failed = trials.filter(hasFailed);
  $("run").value = run.position;
  document.title = $("run").selectedOptions[0].text;
  $("summary").replaceChildren(
    `${run.status[0].toUpperCase()}${run.status.slice(1)}: ${count(trials.length, "trial")}, `,
    `of which ${failed.length.toLocaleString("en")} failed. `,
    ...(best ? ["The best is ", linkTo(best), `, with ${formatScore(best.score)}.`] : []),
    best && best !== initial && initial.score !== null ? ` It began at ${formatScore(initial.score)}.` : "",
  );
  const { calls, tokens, usd } = run.spend;
  const spend = [count(calls, "call"), tokens && count(tokens, "token"), usd && `$${usd.toFixed(usd < 0.1 ? 4 : 2)}`];
  $("facts").textContent = [...run.facts, ...spend].filter(Boolean).join(" · ");
  $("run-error").textContent = run.error;
  $("run-error").hidden = !run.error;

  const among = (members) => (trial) => members.has(trial);
  const filters = [
    ["all trials", () => true],
    ["the best's ancestry", among(new Set(best ? ancestry(best) : []))],
    ["each new best", (trial) => run.winners.includes(trial.index)],
    ["scored", (trial) => trial.score !== null],
    ["failed", hasFailed],
    ...run.errors.map((error, place) => [
      `${error.count} × ${error.outcome}: ${error.message.slice(0, 90)}`,
      (trial) => trial.error_kind === place,
    ]),
  ];
  $("filter").replaceChildren(...filters.map(([text, keeps]) => element("option", { text, keeps })));
  showList();
}

function showList() {
  const isFiltered = $("filter").selectedIndex > 0;
  const order = $("order").value;
  let listed;
  if (order === "tree" && !isFiltered) {
    listed = treeRows(run.trials).map((row) => [row.trial, treeDrawing(row)]);
  } else {
    const trials = run.trials.filter($("filter").selectedOptions[0].keeps);
    const rank = (trial) => (trial.score === null ? Number.MAX_VALUE : trial.score * (run.maximize ? -1 : 1));
    if (order === "score") trials.sort((a, b) => rank(a) - rank(b));
    listed = trials.map((trial) => [trial, ""]);
  }
  rows = new Map(listed.map(([trial, drawing]) => [trial, listRow(trial, drawing)]));
  $("trials").replaceChildren();
  for (const row of rows.values()) $("trials").append(row);
}

function listRow(trial, drawing) {
  const isWinner = run.winners.includes(trial.index);
  const badge = trial.index === run.best_step ? "the best" : isWinner && trial.index >= 0 && "new best";
  const row = element(
    "div",
    { id: `trial-${trial.index}`, role: "option", className: "row", onclick: () => select(trial) },
    drawing,
    element("b", {}, trialName(trial.index)),
    element("span", { className: "result" }, trial.score === null ? trial.outcome : formatScore(trial.score)),
    badge ? element("span", { className: "badge" }, badge) : "",
    element("span", { className: "soft" }, trial.error),
  );
  row.classList.toggle("failed", hasFailed(trial));
  row.classList.toggle("winner", isWinner);
  return row;
}

function markSelected() {
  const [list, row] = [$("trials"), rows.get(selected)];
  list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  if (!row) return;
  row.ariaSelected = true;
  list.setAttribute("aria-activedescendant", row.id);
  // Not scrollIntoView, which would also scroll the page of a phone away from the trial.
  const [outer, inner] = [list.getBoundingClientRect(), row.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) list.scrollTop += inner.top - outer.top - outer.height / 2;
}

function showChart() {
  const clipped = drawChart($("chart"), run, selected, select);
  $("clipped").textContent = clipped ? `${count(clipped, "far worse score")} drawn at the edge` : "";
}

function linkTo(trial, text = trial.index < 0 ? "the initial program" : `trial ${trial.index}`) {
  return element("a", { href: addressOf(trial) }, text);
}

function showTrial(sections) {
  const { index, score, outcome, test, parents, children } = selected;
  const result = score === null ? outcome : `scored ${formatScore(score)}`;
  const tested = test === null ? "" : `, test ${typeof test === "number" ? formatScore(test) : test}`;
  $("title").textContent = `${index < 0 ? "Initial program" : `Trial ${index}`}: ${result}${tested}`;

  const links = (label, trials) =>
    trials.flatMap((trial, place) => [
      place ? ", " : `${label} `,
      linkTo(trial, trialName(trial.index)),
      place === trials.length - 1 ? ". " : "",
    ]);
  const known = parents.map((parent) => run.trials[parent + 1]).filter(Boolean);
  $("relatives").replaceChildren(...links("Built on", known), ...links("Parent of", children));

  $("notes").replaceChildren(
    ...NOTES.filter((title) => title in sections).flatMap((title) => [
      element("h3", {}, title),
      element("pre", { className: title.toLowerCase() }, sections[title]),
    ]),
  );
  const titles = Object.keys(sections).filter((title) => !NOTES.includes(title));
  const open = (title) => showTab((preferredTab = title), sections[title]);
  $("tabs").replaceChildren(...titles.map((title) => element("button", { role: "tab", onclick: () => open(title) }, title)));
  const shown = [preferredTab, "Program", "Reply", ...titles].find((title) => title in sections);
  showTab(shown, sections[shown]);
}

function showTab(title, text) {
  for (const tab of $("tabs").children) tab.ariaSelected = tab.textContent === title;
  $("text").replaceChildren();
  $("text").scrollTop = 0;
  if (title !== "Diff") return $("text").append(text);
  for (const [place, line] of text.split("\n").entries()) {
    const isHeading = place < 2 || line.startsWith("@@");
    const tag = !isHeading && { "+": "ins", "-": "del" }[line[0]];
    $("text").append(element(tag || "div", { className: isHeading ? "soft" : "" }, line));
  }
}

$("trials").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const listed = [...rows.keys()];
  const next = listed[listed.indexOf(selected) + step];
  if (!next) return;
  selected = next; // At once, so that a key that is held down does not wait for each trial's texts.
  location.replace(addressOf(next));
};
$("filter").onchange = $("order").onchange = () => {
  showList();
  const [first] = rows.keys();
  if (first && !rows.has(selected)) select(first);
  else markSelected();
};
$("run").onchange = () => location.assign(`#run=${$("run").value}`);
addEventListener("hashchange", followAddress);
addEventListener("resize", () => run && showChart());
followAddress();
