// A run: its chart and its list of trials, beside the trial that is selected.

const ORDERS = [
  ["", "As a tree"],
  ["index", "By trial"],
  ["score", "By score"],
];

const hasFailed = (trial) => trial.error_id !== null;
const shortTrialName = (index) => (index < 0 ? "initial" : String(index));
const bestTrial = (run) => (run.best_step === null ? null : run.trials[run.best_step + 1]);
const runTrail = (study, run) => [
  link({ problem: run.problem }, run.problem),
  runMenu(study, "Run", "run", run.name, "trial"),
];

function runMenu(study, label, field, name, clears) {
  const options = study.problems.flatMap(({ runs }) => runs.map((run) => [run.name, shortName(study, run)]));
  return menu(
    label,
    field,
    name,
    options.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true })),
    clears,
  );
}

/** The filters, as [value, text, test]. A kind of error has the same value in every run. */
function trialFilters(run) {
  const among = (indices) => (trial) => indices.has(trial.index);
  const line = bestTrial(run) ? ancestry(bestTrial(run)) : [];
  return [
    ["", "All trials", () => true],
    ["ancestry", "The best’s ancestry", among(new Set(line.map((trial) => trial.index)))],
    ["records", "Each new best", among(new Set(run.winners))],
    ["scored", "Scored", (trial) => trial.score !== null],
    ["failed", "Failed", hasFailed],
    ...run.errors.map(({ id, text, count }) => [
      `error-${id}`,
      `${count} × ${text.slice(0, 90)}`,
      (trial) => trial.error_id === id,
    ]),
  ];
}

/** The rows of the list. Those of a tree also have their place in it. */
function listedRows(run, keeps, order, isFiltered) {
  if (!order && !isFiltered) return treeRows(run.trials);
  const trials = run.trials.filter(keeps);
  const rank = (trial) => (trial.score === null ? Number.MAX_VALUE : trial.score * (run.maximize ? -1 : 1));
  if (order === "score") trials.sort((a, b) => rank(a) - rank(b));
  return trials.map((trial) => ({ trial }));
}

async function runPage(study, { run: name, trial: wanted, show = "", order = "", tab }) {
  const run = await loadRun(name);
  const filters = trialFilters(run);
  const [, , keeps = () => false] = filters.find(([value]) => value === show) ?? [];
  const rows = listedRows(run, keeps, order, show);
  const best = bestTrial(run);
  const byDefault = (best && keeps(best) ? best : rows[0]?.trial) ?? best ?? run.trials[0];
  const selected = wanted === undefined ? byDefault : findTrial(run, wanted);
  const contents = [name, run.trials.length, run.trials.at(-1).stamp, show, order];
  const listAttributes = {
    id: "trials",
    role: "listbox",
    tabindex: 0,
    "aria-label": "Trials; the arrow keys move through them",
  };
  const key = (kind, text) => element("span", {}, element("i", { class: kind }), text);
  const overview = element(
    "section",
    {},
    element(
      "figure",
      {},
      keyed(shape("svg", { id: "chart", role: "img", "aria-label": "The score of each trial" }), "chart", () => []),
      element(
        "figcaption",
        { class: "legend" },
        key("point", "trial"),
        key("best", "best so far"),
        key("ancestry", "ancestry of the selected trial"),
        element("span", { id: "clipped" }),
      ),
    ),
    element(
      "div",
      { class: "controls" },
      menu("Show", "show", show, filters, "trial"),
      menu("Order", "order", order, ORDERS),
    ),
    keyed(element("div", listAttributes), contents, () =>
      rows.length ? listRows(run, rows) : element("p", { class: "soft" }, "No trial of this run matches."),
    ),
  );
  const panes = element("div", { class: "panes" }, overview, await trialSection(study, run, selected, tab));
  const whenShown = () => {
    pin({ trial: selected.index });
    const clipped = drawChart(document.getElementById("chart"), run, selected, (trial) =>
      go({ run: name, trial: trial.index }),
    );
    document.getElementById("clipped").textContent = clipped
      ? `${count(clipped, "far worse score")} drawn at the edge`
      : "";
    markSelected(selected, [name, selected.index, show, order].join());
  };
  return {
    place: name,
    title: run.title,
    trail: runTrail(study, run),
    fillsWindow: true,
    nodes: [runHeader(run, false), panes],
    whenShown,
  };
}

function runHeader(run, isConversation) {
  const [best, [initial, ...trials]] = [bestTrial(run), run.trials];
  const summary = [
    `${capitalised(run.status)}: ${count(trials.length, "trial")}, of which ${trials.filter(hasFailed).length.toLocaleString("en")} failed. `,
    best && [
      "The best is ",
      link({ run: run.name, trial: best.index }, trialName(best.index)),
      `, with ${best.result}. `,
    ],
    best && best !== initial && initial.score !== null && `It began at ${initial.result}.`,
  ];
  const views = [
    element("a", { href: addressOf({ run: run.name }), "aria-current": !isConversation }, "Trials"),
    element(
      "a",
      { href: addressOf({ run: run.name, conversation: 0 }), "aria-current": isConversation },
      "Conversation",
    ),
  ];
  return element(
    "div",
    { class: "run-header" },
    element(
      "div",
      {},
      element("p", { id: "summary" }, summary),
      element("p", { class: "soft" }, joined(run.facts, " · ")),
    ),
    run.has_conversation && element("div", { class: "switch" }, views),
    run.error && element("pre", { id: "run-error", class: "failure" }, run.error),
  );
}

function listRows(run, rows) {
  const winners = new Set(run.winners);
  return rows.map((row) => {
    const { index, result, error } = row.trial;
    const badge = index === run.best_step ? "the best" : winners.has(index) && index >= 0 && "new best";
    const kind = hasFailed(row.trial) ? "failed" : winners.has(index) ? "winner" : "";
    return element(
      "div",
      {
        id: `trial-${index}`,
        role: "option",
        class: `row ${kind}`,
        "data-href": addressOf({ run: run.name, trial: index }),
      },
      "column" in row && treeDrawing(row),
      element("b", {}, shortTrialName(index)),
      element("span", { class: "result" }, result),
      badge && element("span", { class: "badge" }, badge),
      soft(error),
    );
  });
}

/** Scrolls to the row only if `choice` is new, so that a refresh leaves the list where the reader has it. */
function markSelected(selected, choice) {
  const [list, row] = [document.getElementById("trials"), document.getElementById(`trial-${selected.index}`)];
  list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  if (!row) return;
  row.ariaSelected = true;
  list.setAttribute("aria-activedescendant", row.id);
  if (list.choice === choice) return;
  list.choice = choice;
  // Not scrollIntoView, which would also scroll the page of a phone away from the trial.
  const [outer, inner] = [list.getBoundingClientRect(), row.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) list.scrollTop += inner.top - outer.top - outer.height / 2;
}

/** Returns a function that puts the list's top row back where it is now, after rows were added above it. */
function placeInList() {
  const list = document.getElementById("trials");
  const height = list?.firstElementChild?.offsetHeight;
  const row = list?.scrollTop && list.children[Math.floor(list.scrollTop / height)];
  if (!row) return () => {};
  const [id, offset] = [row.id, row.offsetTop - list.scrollTop];
  return () => {
    const moved = document.getElementById(id);
    if (moved && list.isConnected) list.scrollTop = moved.offsetTop - offset;
  };
}

/** Selects the next or the previous row. It goes by the address, so a key that is held down waits for no texts. */
function moveInList(event) {
  const side = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  if (!side || event.target.id !== "trials") return;
  event.preventDefault();
  const row = document.getElementById(`trial-${here().trial}`);
  const next = row ? row[side] : event.target.querySelector(".row");
  if (next) location.replace(withFilters(fieldsOf(next.dataset.href)));
}
