// Any two programs of the study, side by side.

const SIDE_BY_SIDE_WIDTH = 700; // Pixels. A narrower window gets the differences in one column.

async function loadSide(fields, side) {
  const run = await loadRun(fields[side] ?? fields.left ?? fields.right);
  const trial = findTrial(run, fields[`${side}_trial`] ?? run.best_step ?? -1);
  return { side, run, trial, program: (await loadTexts(run, trial)).program };
}

function sideHeading(study, { side, run, trial }) {
  const options = run.trials
    .filter((each) => each.has_program || each === trial)
    .map(({ index, result }) => [
      index,
      `${capitalised(trialName(index))}: ${result}${index === run.best_step ? " (the run’s best)" : ""}`,
    ]);
  return element(
    "div",
    { class: "picker" },
    runMenu(study, `${capitalised(side)} run`, side, run.name, `${side}_trial`),
    menu(`${capitalised(side)} trial`, `${side}_trial`, trial.index, options),
    link({ run: run.name, trial: trial.index }, "Open"),
  );
}

async function pairPage(study, fields) {
  const [left, right] = await Promise.all(["left", "right"].map((side) => loadSide(fields, side)));
  const chosen = {
    left: left.run.name,
    left_trial: left.trial.index,
    right: right.run.name,
    right_trial: right.trial.index,
  };
  const swapped = {
    left: chosen.right,
    left_trial: chosen.right_trial,
    right: chosen.left,
    right_trial: chosen.left_trial,
  };
  const isWide = innerWidth >= SIDE_BY_SIDE_WIDTH;
  const body = () => {
    const lacking = [left, right].find(({ program }) => !program);
    if (lacking)
      return element(
        "p",
        {},
        `${capitalised(trialName(lacking.trial.index))} of ${lacking.run.title} has no stored program.`,
      );
    const found = differences(left.program, right.program, isWide);
    return [
      element(
        "p",
        { id: "changes", class: "soft" },
        `From the first to the second: ${changeText(found)}. `,
        link(swapped, "Swap them"),
      ),
      element("div", { class: "code" }, found.nodes),
    ];
  };
  const section = element(
    "section",
    { id: "pair" },
    element("div", { class: "pickers" }, sideHeading(study, left), sideHeading(study, right)),
    keyed(element("div", { "data-shows": addressOf(chosen) }), [left.trial.stamp, right.trial.stamp, isWide], body),
  );
  return { place: "pair", trail: ["Two programs"], nodes: [section], whenShown: () => pin(chosen) };
}
