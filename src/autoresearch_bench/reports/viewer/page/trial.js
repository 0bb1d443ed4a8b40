// One trial of a run: its relatives, its notes, and a tab for each of its texts.

const NOTES = ["Error", "Feedback"]; // Short, and always in sight. The other texts are tabs.
const TABS = ["Diff", "Program", "Printed", "Prompt", "Reasoning", "Reply", "Details"];

async function trialSection(study, run, trial, preferredTab) {
  const { texts, messages, program } = await loadTexts(run, trial);
  const origin = trial.index < 0 ? null : (trial.parent ?? run.trials[0]);
  const before = program && origin && (await loadTexts(run, origin)).program;
  const contents = {
    ...Object.fromEntries(Object.entries(texts).map(([title, text]) => [title, () => element("pre", {}, text)])),
    ...(before && { Diff: () => diffView(before, program, origin) }),
    ...(program && { Program: () => element("div", { class: "code" }, programView(program)) }),
    ...(messages.length && { Prompt: () => messages.map(messageView) }),
  };
  const titles = TABS.filter((title) => title in contents);
  const shown = [preferredTab, "Diff", "Program", "Reply", ...titles].find((title) => titles.includes(title));
  const at = { run: run.name, trial: trial.index };
  const tab = (title) =>
    element(
      "a",
      { role: "tab", href: addressOf({ ...at, tab: title }), "aria-selected": String(title === shown) },
      title,
    );
  const result = `${trial.score === null ? "" : "scored "}${trial.result}${trial.test === null ? "" : `, test ${trial.test}`}`;
  const pane = element("div", {
    id: "text",
    role: "tabpanel",
    tabindex: 0,
    "data-shows": [run.name, trial.index, shown],
  });
  return element(
    "section",
    {},
    element("h2", { id: "title" }, `${trial.index < 0 ? "Initial program" : `Trial ${trial.index}`}: ${result}`),
    element("p", { id: "relatives", class: "soft" }, relatives(run, trial), conversationLink(run, trial)),
    program && element("p", { class: "soft" }, comparisons(study, run, trial, origin)),
    element(
      "div",
      { id: "notes" },
      NOTES.filter((title) => title in texts).map((title) => [
        element("h4", {}, title),
        element("pre", { class: title === "Error" && "failure" }, texts[title]),
      ]),
    ),
    element("div", { id: "tabs", role: "tablist" }, titles.map(tab)),
    keyed(pane, [trial.stamp], () => contents[shown]?.()),
  );
}

/** Leads to the trial's own call, or for a framework's program to the last call before it. */
function conversationLink(run, trial) {
  const call = run.has_conversation && run.trials.findLast((each) => each.is_call && each.index <= trial.index);
  return call && link({ run: run.name, conversation: call.index }, "Read it in the conversation");
}

function diffView(before, after, origin) {
  const found = differences(before, after, false);
  return [
    element("p", { class: "soft" }, `Against ${trialName(origin.index)}: ${changeText(found)}.`),
    element("div", { class: "code" }, found.nodes),
  ];
}

function relatives(run, { parents, children }) {
  const sentence = (words, indices) =>
    indices.length > 0 && [
      `${words} `,
      joined(
        indices.map((index) => link({ run: run.name, trial: index }, shortTrialName(index))),
        ", ",
      ),
      ". ",
    ];
  return [
    sentence(
      "Built on",
      parents.filter((index) => run.trials[index + 1]),
    ),
    sentence(
      "Parent of",
      children.map((child) => child.index),
    ),
  ];
}

function comparisons(study, run, trial, origin) {
  const beside = (left, left_trial, text) =>
    link({ left, left_trial, right: run.name, right_trial: trial.index }, text);
  const problem = study.problems.find((it) => it.title === run.problem);
  const best = problem && bestOf(problem);
  const isBest = best?.name === run.name && best.best_step === trial.index;
  const links = [
    origin?.index >= 0 && beside(run.name, origin.index, "its parent"),
    origin && beside(run.name, -1, "the initial program"),
    best && !isBest && beside(best.name, best.best_step, "the study’s best"),
    beside(run.name, trial.index, "any other"),
  ];
  return [
    isBest && [element("span", { class: "badge" }, "the study’s best"), " "],
    "Side by side with: ",
    joined(links, " · "),
  ];
}
