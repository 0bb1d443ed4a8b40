// Shows programs, and the differences between two. A program is a list of [path, lines], a line a list of
// tokens, and a token [class, text].

const CONTEXT = 3; // Unchanged lines that stay in sight around a change.
const MAX_CELLS = 30e6; // Of the table that aligns two files. Beyond it, all that differs counts as replaced.

const lineText = (line) => line.map(([, text]) => text).join("");

function codeLine(line, number, tag = "div") {
  const tokens = line.map(([kind, text]) => (kind ? element("span", { class: kind }, text) : text));
  return element(tag, { class: "line", "data-number": number }, tokens);
}

const fileHeading = (path, remark) => path && element("h4", { class: "file" }, path, " ", soft(remark));

function programView(program) {
  return program.map(([path, lines]) => [fileHeading(path), lines.map((line, place) => codeLine(line, place + 1))]);
}

/** The positions [i, j] of a longest common subsequence of two lists of texts. */
function commonLines(a, b) {
  let [start, tail] = [0, 0];
  const shorter = Math.min(a.length, b.length);
  while (start < shorter && a[start] === b[start]) start++;
  while (start + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const pairs = Array.from({ length: start }, (_, i) => [i, i]);
  const [n, m] = [a.length - start - tail, b.length - start - tail];
  if (n * m <= MAX_CELLS) {
    const longest = Array.from({ length: n + 1 }, () => new Uint16Array(m + 1));
    const isSame = (i, j) => a[start + i] === b[start + j];
    for (let i = n - 1; i >= 0; i--) {
      for (let j = m - 1; j >= 0; j--) {
        longest[i][j] = isSame(i, j) ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
      }
    }
    for (let [i, j] = [0, 0]; i < n && j < m;) {
      if (isSame(i, j)) pairs.push([start + i++, start + j++]);
      else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
      else j++;
    }
  }
  for (let left = tail; left > 0; left--) pairs.push([a.length - left, b.length - left]);
  return pairs;
}

/** Splits two files into stretches that are the same or changed. Each has the lines' positions on both sides. */
function stretches(before, after) {
  const range = (from, to) => Array.from({ length: to - from }, (_, n) => from + n);
  const found = [];
  let [i, j] = [0, 0];
  for (const [x, y] of [...commonLines(before.map(lineText), after.map(lineText)), [before.length, after.length]]) {
    if (x > i || y > j) found.push({ left: range(i, x), right: range(j, y) });
    if (x === before.length) break;
    if (!found.at(-1)?.isSame) found.push({ isSame: true, left: [], right: [] });
    found.at(-1).left.push(x);
    found.at(-1).right.push(y);
    [i, j] = [x + 1, y + 1];
  }
  return found;
}

function stretchRows({ isSame, left, right }, before, after, sideBySide) {
  const old = left.map((i) => codeLine(before[i], i + 1, isSame ? "div" : "del"));
  const fresh = right.map((j) => codeLine(after[j], j + 1, isSame ? "div" : "ins"));
  if (!sideBySide) return isSame ? fresh : [...old, ...fresh];
  const gap = () => element("div", { class: "line gap" });
  const length = Math.max(old.length, fresh.length);
  return Array.from({ length }, (_, n) => element("div", { class: "sides" }, old[n] ?? gap(), fresh[n] ?? gap()));
}

function folded(rows, keptAbove, keptBelow) {
  const end = rows.length - keptBelow;
  if (end - keptAbove <= CONTEXT) return rows;
  const summary = element("summary", {}, count(end - keptAbove, "unchanged line"));
  return [rows.slice(0, keptAbove), element("details", {}, summary, rows.slice(keptAbove, end)), rows.slice(end)];
}

/** The differences, file by file, and how many lines were added and removed. */
function differences(oldProgram, newProgram, sideBySide) {
  const [olds, news] = [new Map(oldProgram), new Map(newProgram)];
  const result = { added: 0, removed: 0 };
  result.nodes = [...new Set([...olds.keys(), ...news.keys()])].sort().map((path) => {
    const [before, after] = [olds.get(path) ?? [], news.get(path) ?? []];
    const parts = stretches(before, after);
    const changes = parts.filter((part) => !part.isSame);
    for (const { left, right } of changes) {
      result.removed += left.length;
      result.added += right.length;
    }
    const remark = !olds.has(path) ? "added" : !news.has(path) ? "removed" : !changes.length && "unchanged";
    const rows = parts.map((part, place) => {
      const all = stretchRows(part, before, after, sideBySide);
      return part.isSame ? folded(all, place ? CONTEXT : 0, place < parts.length - 1 ? CONTEXT : 0) : all;
    });
    return [fileHeading(path, remark), rows];
  });
  return result;
}

function changeText({ added, removed }) {
  return added + removed
    ? `${count(added, "line")} added and ${removed.toLocaleString("en")} removed`
    : "no line differs";
}
