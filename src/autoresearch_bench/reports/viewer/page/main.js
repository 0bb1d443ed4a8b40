// Shows the page that the address names, and shows it again whenever the study changes.
// A page is { place, trail, nodes }, and may have a title, fillsWindow and whenShown.

const POLL_MS = 2000;

let latestRequest = 0;

function pageFor(fields) {
  if (fields.left || fields.right) return pairPage;
  if (fields.run) return "conversation" in fields ? conversationPage : runPage;
  return fields.problem ? problemPage : studyPage;
}

function missingPage(error) {
  if (!(error instanceof Missing)) throw error;
  const section = element(
    "section",
    { id: "missing" },
    element("p", { class: "answer" }, error.message),
    link({}, "Go to the study’s runs"),
  );
  return { place: "missing", trail: [], nodes: [section] };
}

function header(study, trail) {
  const total = Object.values(study.statuses).reduce((sum, n) => sum + n);
  const statuses = Object.entries(study.statuses).map(([status, n]) => `${n.toLocaleString("en")} ${status}`);
  const runs =
    study.statuses.finished === total ? count(total, "run") : `${count(total, "run")}: ${statuses.join(", ")}`;
  const models = study.models.length > 2 ? count(study.models.length, "model") : study.models.join(", ");
  const isLive = !IS_FILE && study.statuses.running > 0;
  return element(
    "header",
    { class: "top" },
    element(
      "div",
      { class: "trail" },
      element("h1", {}, link({}, study.name)),
      trail.map((step) => [soft("/"), element("span", {}, step)]),
    ),
    element(
      "p",
      { id: "totals", class: "soft" },
      isLive && [element("span", { class: "badge running" }, "live"), " "],
      joined([models, runs, study.spend], " · "),
    ),
  );
}

function notify(text) {
  Object.assign(document.getElementById("notice"), { textContent: text, hidden: !text });
}

async function show({ isRefresh }) {
  const request = ++latestRequest;
  const [root, fields] = [document.getElementById("page"), here()];
  root.ariaBusy = !isRefresh;
  try {
    const study = await load("runs");
    const page = await pageFor(fields)(study, fields).catch(missingPage);
    if (request !== latestRequest || addressOf(fields) !== addressOf(here())) return; // The reader has moved on.
    const isNewPlace = root.lastElementChild.dataset.shows !== page.place;
    const restoreList = isRefresh && placeInList();
    const main = element("main", { "data-shows": page.place }, page.nodes);
    patch(root, element("div", { id: "page", class: page.fillsWindow && "fills" }, header(study, page.trail), main));
    document.title = joined([page.title ?? page.trail[0], study.name], " · ").join("");
    if (restoreList) restoreList();
    page.whenShown?.();
    if (isNewPlace) scrollTo(0, history.state?.scrolled ?? 0);
    notify("");
  } catch (error) {
    root.ariaBusy = false;
    notify(error.message);
  }
}

async function follow() {
  try {
    const isFirst = version === undefined;
    const wasLost = !document.getElementById("notice").hidden;
    if ((isFirst || !document.hidden) && ((await hasChanged()) || wasLost)) await show({ isRefresh: !isFirst });
  } catch (error) {
    notify(error.message);
  }
  setTimeout(follow, POLL_MS);
}

function followClick(event) {
  const target = event.target.closest("a[href^='#'], [data-href]");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState({ scrolled: scrollY }, ""); // For the Back button.
  go(fieldsOf(target.dataset.href ?? target.getAttribute("href")));
}

function followMenu({ target }) {
  const fields = { ...here(), [target.dataset.field]: target.value };
  delete fields[target.dataset.clears];
  if (target.dataset.field === "run" && "conversation" in fields) fields.conversation = 0;
  location.assign(addressOf(fields));
}

history.scrollRestoration = "manual";
if (!location.hash && document.body.dataset.start) history.replaceState(null, "", document.body.dataset.start);
addEventListener("click", followClick);
addEventListener("change", followMenu);
addEventListener("keydown", moveInList);
addEventListener("hashchange", () => show({ isRefresh: false }));
addEventListener("resize", () => document.querySelector("#chart, #pair") && show({ isRefresh: true }));
if (IS_FILE) show({ isRefresh: false });
else follow();
