// The first page: the answer, the best programs, and the runs, ranked. And the comparison on one problem.

const FIRST_ROWS = 30;
const MORE_ROWS = 200;

const shortName = (study, run) => (study.several_sweeps ? run.name : run.name.slice(run.sweep.length + 1));
const colourOf = (study, run) => study.colours.find(([label]) => label === run.label)[1];
const bestOf = (problem) => (problem.runs[0].best_step === null ? null : problem.runs[0]);

async function studyPage(study, fields) {
  const parts = await load("answer");
  const nodes = [
    rendered(parts.answer),
    study.problems.length > 0 && [bestPrograms(study), runsSection(study, fields)],
    rendered(parts.suites),
    rendered(parts.asides),
  ];
  const whenShown = () => {
    // A link to one problem's runs shortens the table, which may then lie above the window.
    const runs = document.getElementById("runs");
    if (!runs) return;
    if (runs.problem !== fields.only && runs.getBoundingClientRect().top < 0) runs.scrollIntoView();
    runs.problem = fields.only;
  };
  return { place: "study", trail: [], nodes, whenShown };
}

async function problemPage(study, { problem: title }) {
  const html = await load("problem", title);
  if (!html && !study.problems.some((problem) => problem.title === title)) {
    throw new Missing(`This study has no problem named “${title}”.`);
  }
  const nothing = element("section", {}, element("p", { class: "answer" }, `No run on ${title} can be compared yet.`));
  const nodes = [html ? rendered(html) : nothing, runsSection(study, { ...here(), only: title }, true)];
  return { place: title, trail: [title], nodes };
}

function strategyName(study, run) {
  return [element("i", { class: "dot", style: `background: ${colourOf(study, run)}` }), run.label];
}

function table(headings, ...bodies) {
  const head = headings.filter(isShown).map(([text, kind]) => element("th", { class: kind }, text));
  return element(
    "div",
    { class: "scroll" },
    element("table", {}, element("thead", {}, element("tr", {}, head)), bodies),
  );
}

const cell = (kind, ...children) => element("td", { class: kind }, children);
/** On a phone a row becomes a card, whose cells need their own names. */
const named = (column, node) =>
  withContent(node, { "data-column": column, "data-empty": ["", "-"].includes(node.textContent) }, []);

function bestPrograms(study) {
  const { problems } = study;
  const [hasTest, hasRecheck] = [problems.some((it) => it.has_test), problems.some((it) => it.by_recheck)];
  const hasLeaders = problems.length > 1 && problems.some((it) => it.leaders.length);
  const leaderText = ({ labels, model }) => [
    labels.join(", "),
    study.models.length > 1 && model && soft(` with ${model}`),
    labels.length > 1 && soft(" tied"),
  ];
  const row = (problem) => {
    const best = bestOf(problem);
    const [run, trial] = [best?.name, best?.best_step];
    const ties = problem.runs.filter(({ rank }) => rank === 1).length - 1;
    return element(
      "tr",
      {},
      element(
        "th",
        { class: "left" },
        link({ problem: problem.title }, problem.title),
        !problem.maximize && [" ", element("small", {}, "lower is better")],
      ),
      hasLeaders && named("Best median", cell("left wraps", joined(problem.leaders.map(leaderText), "; "))),
      cell("soft minor", problem.initial),
      named("Best score", cell("score", best?.best ?? "no score")),
      hasRecheck && named("Recheck", cell("", best?.recheck ?? "-")),
      hasTest && named("Test", cell("", best?.test ?? "-")),
      cell(
        "left wraps",
        best &&
          (trial < 0
            ? "The initial program"
            : [
                strategyName(study, best),
                soft(`, seed ${best.seed}, trial ${trial}`, ties > 0 && `, tied with ${count(ties, "other run")}`),
              ]),
      ),
      cell(
        "",
        best &&
          joined(
            [
              link({ run, trial, tab: "Program" }, "Read it"),
              trial >= 0 && link({ left: run, left_trial: -1, right: run, right_trial: trial }, "What changed"),
            ],
            " · ",
          ),
      ),
    );
  };
  const headings = [
    ["Problem", "left"],
    hasLeaders && ["Best median", "left"],
    ["Initial score", "minor"],
    ["Best score"],
    hasRecheck && ["Recheck"],
    hasTest && ["Test"],
    ["Found by", "left"],
    [""],
  ];
  const remarks = [
    hasTest && "Picked by the search’s score, so that the test stays held out.",
    hasRecheck && "Picked by the recheck, where scores do not repeat.",
  ];
  return element(
    "section",
    { id: "best" },
    element("h2", {}, problems.length > 1 ? "The best programs" : "The best program"),
    soft(joined(remarks, " ")),
    table(headings, element("tbody", {}, problems.map(row))),
  );
}

function runsSection(study, { only = "", strategy = "", status = "", rows = FIRST_ROWS }, isOfProblem = false) {
  const all = study.problems.flatMap((problem) => problem.runs);
  const keeps = (run) => (!strategy || run.label === strategy) && (!status || run.status === status);
  const problems = study.problems
    .filter((problem) => !only || problem.title === only)
    .map((problem) => ({ ...problem, runs: problem.runs.filter(keeps) }))
    .filter((problem) => problem.runs.length);
  const limit = Math.max(3, Math.floor((Number(rows) || FIRST_ROWS) / problems.length));
  const has = Object.fromEntries(["recheck", "test", "usd"].map((name) => [name, all.some((run) => run[name])]));
  const headings = [
    ["#"],
    ["Run", "left"],
    ["Progress", "left"],
    ["Best"],
    has.recheck && ["Recheck"],
    has.test && ["Test"],
    ["Calls", "minor"],
    ["Tokens", "minor"],
    has.usd && ["Cost", "minor"],
    ["Failed", "minor"],
    ["Commonest error", "left minor"],
  ];
  const across = (...children) =>
    element(
      "tr",
      { class: "across" },
      element("td", { class: "left", colspan: headings.filter(isShown).length }, children),
    );
  const body = ({ title, runs }) => {
    const more = problems.length > 1 ? { only: title } : { ...here(), rows: limit + MORE_ROWS };
    return element(
      "tbody",
      {},
      problems.length > 1 && across(element("b", {}, title)),
      runs.slice(0, limit).map((run) => runRow(study, run, has)),
      runs.length > limit && across(link(more, `${count(runs.length - limit, "more run")} →`)),
    );
  };
  const filter = (label, field, value, values, everything) => {
    const distinct = [...new Set(values)].sort();
    return (
      (distinct.length > 1 || value) && menu(label, field, value, [["", everything], ...distinct.map((it) => [it, it])])
    );
  };
  const filters = [
    !isOfProblem &&
      filter(
        "Problem",
        "only",
        only,
        study.problems.map((it) => it.title),
        "All problems",
      ),
    filter(
      "Strategy",
      "strategy",
      strategy,
      all.map((it) => it.label),
      "All strategies",
    ),
    filter(
      "Status",
      "status",
      status,
      all.map((it) => it.status),
      "Any status",
    ),
  ];
  return element(
    "section",
    { id: "runs" },
    element("div", { class: "heading" }, element("h2", {}, "Runs, best first"), filters),
    problems.length
      ? table(headings, problems.map(body))
      : element("p", { class: "soft" }, "No run matches these filters."),
  );
}

function statusBadge(status) {
  return status !== "finished" && element("span", { class: `badge ${status}` }, status);
}

function runRow(study, run, has) {
  const details = [
    `seed\u00a0${run.seed}`,
    study.models.length > 1 && !run.label.includes(run.model) && run.model,
    study.several_sweeps && run.sweep,
  ];
  return element(
    "tr",
    { class: "run", "data-href": addressOf({ run: run.name }) },
    cell("soft", run.best_step === null ? "-" : run.rank),
    element(
      "th",
      { class: "left" },
      link({ run: run.name }, strategyName(study, run), " ", soft(joined(details, " · "))),
      " ",
      statusBadge(run.status),
    ),
    cell("left", sparkline(study, run)),
    cell("score", run.best),
    has.recheck && cell("", run.recheck ?? "-"),
    has.test && cell("", run.test ?? "-"),
    cell("minor", run.calls),
    cell("minor", run.tokens),
    has.usd && cell("minor", run.usd ?? "-"),
    cell("minor", run.failed.toLocaleString("en"), soft(` of ${run.attempts.toLocaleString("en")}`)),
    cell("left minor cause", run.error),
  );
}

function sparkline(study, run) {
  const [{ grid }, { curve }] = [study, run];
  if (!curve.length) return null;
  const stairs = curve
    .map((value, place) => (place % 2 ? `${place > 1 ? "V" : " "}${grid - value}` : `${place ? "H" : "M"}${value}`))
    .join("");
  const style = `color: ${colourOf(study, run)}`;
  return shape(
    "svg",
    { class: "sparkline", style, viewBox: `0 0 ${grid} ${grid}`, preserveAspectRatio: "none", "aria-hidden": true },
    shape("path", { class: "area", d: `${stairs}V${grid}H${curve[0]}Z` }),
    shape("path", { d: `${stairs}h0` }),
  );
}
