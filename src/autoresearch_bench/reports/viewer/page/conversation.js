// A run's calls and programs in order, as the conversation of an agent or a framework.

const TURNS_PER_PAGE = 40;
const LONG_MESSAGE = 1500; // Characters. In a conversation, a longer message scrolls in a box of its own.
const INSTRUCTIONS = ["system", "developer"];

function messageView({ role, content }) {
  return element("div", { class: "message" }, role && element("h4", {}, role), element("pre", {}, content));
}

/** What a request adds to its conversation: the messages after the model's last turn. */
function newMessages(messages) {
  const last = messages.slice(0, -1).findLastIndex(({ role }) => role === "assistant");
  return messages.slice(last + 1).filter(({ role }) => role !== "conversation");
}

function bubble(kind, label, text, isFolded) {
  if (!text) return null;
  const body = element("pre", { class: text.length > LONG_MESSAGE && "long" }, text);
  if (!isFolded) return element("div", { class: `bubble ${kind}` }, element("h4", {}, label), body);
  return element("details", { class: `bubble ${kind}` }, element("summary", {}, label), body);
}

function turn(run, trial, { texts, messages, program }) {
  const request = newMessages(messages).map(({ role, content }) =>
    bubble("request", role || "request", content, INSTRUCTIONS.includes(role)),
  );
  const outcome = trial.outcome !== "answered" && [
    element("b", { class: hasFailed(trial) && "failed" }, program ? "A program was evaluated: " : "", trial.result),
    trial.index === run.best_step && [" ", element("span", { class: "badge" }, "the best")],
    " ",
    soft(trial.error),
  ];
  return [
    link({ run: run.name, trial: trial.index }, `Trial ${trial.index}`),
    element(
      "div",
      {},
      request,
      bubble("reply", "reasoning", texts.Reasoning, true),
      bubble("reply", "model", texts.Reply),
      outcome && element("p", { class: "outcome" }, outcome),
    ),
  ];
}

async function conversationPage(study, { run: name, conversation }) {
  const run = await loadRun(name);
  const first = conversation === "0" ? 0 : Math.max(0, findTrial(run, conversation).index);
  const trials = run.trials.slice(first + 1, first + 1 + TURNS_PER_PAGE);
  const texts = await Promise.all(trials.map((trial) => loadTexts(run, trial)));
  const turns = trials.map((trial, place) =>
    keyed(element("div", { class: "turn" }), [trial.stamp, trial.index === run.best_step], () =>
      turn(run, trial, texts[place]),
    ),
  );
  const [next, left] = [first + trials.length, run.trials.length - 1 - first - trials.length];
  const earlier =
    first > 0 &&
    link({ run: name, conversation: Math.max(0, first - TURNS_PER_PAGE) }, `← ${count(first, "earlier trial")}`);
  const later = left > 0 && link({ run: name, conversation: next }, `${count(left, "later trial")} →`);
  const section = element(
    "section",
    { id: "conversation" },
    element(
      "p",
      { class: "soft" },
      earlier || "Each call shows what it added after the model’s last turn. Its trial has the rest.",
    ),
    turns,
    element("p", {}, later),
  );
  return {
    place: `${name} from ${first}`,
    title: run.title,
    trail: runTrail(study, run),
    nodes: [runHeader(run, true), section],
  };
}
