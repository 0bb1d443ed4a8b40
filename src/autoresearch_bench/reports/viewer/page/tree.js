// The tree of programs. A trial hangs under its last parent: the program that it rewrote or edited.

/** Gives each trial its `parent` and `children`. `trials` begins with the initial program, index -1. */
function linkTrials(trials) {
  for (const trial of trials) {
    const index = trial.parents.at(-1);
    trial.parent = index < trial.index ? trials[index + 1] : undefined;
    trial.children = [];
    trial.size = 1;
    trial.parent?.children.push(trial);
  }
  for (const trial of [...trials].reverse()) {
    if (trial.parent) trial.parent.size += trial.size;
  }
}

/** From the trial's oldest ancestor to itself. */
function ancestry(trial) {
  const line = [];
  for (let next = trial; next; next = next.parent) line.push(next);
  return line.reverse();
}

/**
 * The rows of the tree, as `git log --graph` would draw them. The child with the most descendants comes
 * last and goes on in its parent's column, and the others branch off. So a chain of 2,000 programs stays
 * in one column, and no tree needs more than log2(trials).
 */
function treeRows(trials) {
  const rows = [];
  const pending = trials
    .filter((trial) => !trial.parent)
    .map((trial) => ({ trial, column: 0 }))
    .reverse();
  while (pending.length) {
    const row = pending.pop();
    rows.push(row);
    const { children } = row.trial;
    if (!children.length) continue;
    const heir = children.reduce((most, child) => (child.size >= most.size ? child : most));
    pending.push({ trial: heir, column: row.column, joins: "above" });
    for (const trial of children.filter((child) => child !== heir).reverse()) {
      pending.push({ trial, column: row.column + 1, joins: "left" });
    }
  }
  return rows;
}

/** A row's node and lines. Every column to its left has an heir still to come, so its line passes through. */
function treeDrawing({ trial, column, joins }) {
  const x = (place) => 7 + 14 * place;
  const lines = Array.from({ length: column }, (_, place) => `M${x(place)} -20V20`);
  if (joins === "above") lines.push(`M${x(column)} -20V0`);
  if (joins === "left") lines.push(`M${x(column - 1)} 0H${x(column)}`);
  if (trial.children.length) lines.push(`M${x(column)} 0V20`);
  const width = x(column) + 7;
  return shape(
    "svg",
    { width, viewBox: `0 -20 ${width} 40`, preserveAspectRatio: "xMinYMid slice", "aria-hidden": true },
    shape("path", { d: lines.join("") }),
    shape("circle", { cx: x(column), r: 4 }),
  );
}
