// The score of each trial, with the best so far and the selected trial's ancestry.

const MARGIN = { left: 30, right: 14, top: 10, bottom: 32 }; // The ticks' labels widen the left one.
const DIGIT_WIDTH = 6.5;

function tickText(score) {
  const rounded = Number(score.toPrecision(14));
  const isExtreme = rounded && (Math.abs(rounded) >= 1e7 || Math.abs(rounded) < 1e-4);
  return isExtreme ? rounded.toExponential() : String(rounded);
}

/** About `count` round numbers from `low` to `high`. */
function ticks(low, high, count) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= count * 1.001);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

/** The scores that the axis spans. A few very bad ones would flatten all the rest, so they are left out. */
function scoreRange(run, scored) {
  const sign = run.maximize ? 1 : -1;
  const fitness = scored.map((trial) => sign * trial.score).sort((a, b) => a - b);
  const best = fitness.at(-1);
  const poor = Math.min(fitness[Math.floor(fitness.length / 10)], sign * run.trials[run.winners[0] + 1].score);
  const worst = poor < best ? fitness.find((value) => value >= poor - (best - poor)) : fitness[0];
  const padding = (best - worst || Math.abs(best) || 1) / 12;
  return [sign * (worst - padding), sign * (best + padding)].sort((a, b) => a - b);
}

/** Returns how many scores lie off the axis. `onPick` gets the trial nearest to a click. */
function drawChart(svg, run, selected, onPick) {
  const { width, height } = svg.getBoundingClientRect();
  const scored = run.trials.filter((trial) => trial.score !== null);
  const label = (x, y, text, more) => shape("text", { x, y, "text-anchor": "middle", ...more }, text);
  svg.onclick = null;
  if (!scored.length) {
    svg.replaceChildren(label(width / 2, height / 2, "No program has a score."));
    return 0;
  }
  const [low, high] = scoreRange(run, scored);
  const levels = ticks(low, high, 4);
  const left = MARGIN.left + DIGIT_WIDTH * Math.max(1, ...levels.map((score) => tickText(score).length));
  const last = Math.max(run.trials.at(-1).index, 1);
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const x = (index) => left + 6 + ((index + 1) / (last + 1)) * (right - left - 6);
  const y = (score) => bottom - Math.min(Math.max((score - low) / (high - low), 0), 1) * (bottom - MARGIN.top);
  const point = (trial) => `${x(trial.index)} ${y(trial.score)}`;
  const path = (name, d) => shape("path", { class: name, d });
  const dots = (trials) => trials.map((trial) => `M${point(trial)}h0`).join("");

  const [first, ...later] = run.winners.map((index) => run.trials[index + 1]);
  const stairs = later.map((trial) => `H${x(trial.index)}V${y(trial.score)}`).join("");
  const line = ancestry(selected).filter((trial) => trial.score !== null);
  const middle = (MARGIN.top + bottom) / 2;
  svg.replaceChildren(
    path("grid", levels.map((score) => `M${left} ${y(score)}H${right}`).join("")),
    ...levels.map((score) => label(left - 4, y(score) + 4, tickText(score), { "text-anchor": "end" })),
    ...ticks(0, last, Math.min(last, 5)).map((index) => label(x(index), bottom + 16, index)),
    label((left + right) / 2, height - 3, "Trial"),
    label(-middle, 10, `Score (${run.maximize ? "higher" : "lower"} is better)`, { transform: "rotate(-90)" }),
    path("dots", dots(scored)),
    path("best", `M${point(first)}${stairs}H${right}`),
    path("ancestry", line.map((trial, place) => `${place ? "L" : "M"}${point(trial)}`).join("")),
    path("selected", dots(selected.score === null ? [] : [selected])),
  );
  svg.onclick = ({ clientX, clientY }) => {
    const box = svg.getBoundingClientRect();
    const distance = (trial) => Math.hypot(box.x + x(trial.index) - clientX, box.y + y(trial.score) - clientY);
    onPick(scored.reduce((nearest, trial) => (distance(trial) < distance(nearest) ? trial : nearest)));
  };
  return scored.filter((trial) => trial.score < low || trial.score > high).length;
}
