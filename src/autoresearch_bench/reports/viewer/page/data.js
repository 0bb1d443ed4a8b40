// Loads the resources of site.py: from the server, or from the blocks of this file.

const IS_FILE = "file" in document.body.dataset;
const MAX_TRIALS_KEPT = 200;

const blocks = new Map(
  [...document.querySelectorAll("[data-key]")].map((block) => [JSON.stringify(JSON.parse(block.dataset.key)), block]),
);
const ofThisVersion = new Map();
const ofTrials = new Map();

/** What a link names and the study lacks. */
class Missing extends Error {}

async function request(path) {
  const response = await fetch(path).catch(() => {
    throw new Error("The server does not answer. Start `view` again, and this page goes on.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function read(key) {
  if (!IS_FILE) return request(`resource?${new URLSearchParams(key.map((part) => ["key", part]))}`);
  const block = blocks.get(JSON.stringify(key));
  if (!block) return null;
  const bytes = Uint8Array.from(atob(block.textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function remembered(cache, key, make) {
  const id = JSON.stringify(key);
  if (!cache.has(id)) {
    cache.set(id, make());
    cache.get(id).catch(() => cache.delete(id));
  }
  return cache.get(id);
}

const load = (...key) => remembered(ofThisVersion, key, () => read(key));

function loadRun(name) {
  return remembered(ofThisVersion, ["run", name], async () => {
    const run = await read(["run", name]);
    if (!run) throw new Missing(`This study has no run named “${name}”.`);
    linkTrials(run.trials);
    return { ...run, name };
  });
}

function findTrial(run, index) {
  const trial = /^(-1|\d+)$/.test(index) && run.trials[Number(index) + 1];
  if (!trial) throw new Missing(`The run “${run.name}” has no trial ${index}.`);
  return trial;
}

/** A trial's texts. They are loaded again only if its stamp changes, as when a resume replaces it. */
async function loadTexts(run, trial) {
  if (ofTrials.size > MAX_TRIALS_KEPT) ofTrials.clear();
  const place = trial.index + 1;
  const key = ["trials", run.name, String(Math.floor(place / run.chunk_size))];
  const chunk = await remembered(ofTrials, [key, IS_FILE || trial.stamp], () => read(key));
  if (!chunk) throw new Missing(`The run “${run.name}” has no trial ${trial.index}.`);
  return chunk[place % run.chunk_size];
}

let version;

/** Asks the server whether the study has changed. If so, forgets what was loaded of it. */
async function hasChanged() {
  const [before, now] = [version, (version = await request("version"))];
  if (now !== before) ofThisVersion.clear();
  return now !== before;
}
