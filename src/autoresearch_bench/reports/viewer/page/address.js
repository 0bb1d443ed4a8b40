// All that a page shows is named in its address, so links and the Back button work:
//   #                                               the study
//   #problem=TITLE                                  the comparison on one problem
//   #run=SWEEP/RUN&trial=12                         a run, with one trial selected
//   #run=SWEEP/RUN&conversation=0                   its conversation, from that trial on
//   #left=RUN&left_trial=3&right=RUN&right_trial=7  two programs

/** These stay in the address from page to page, until a link or a menu empties them. */
const FILTERS = ["only", "strategy", "status", "rows", "show", "order", "tab"];

const fieldsOf = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));
const here = () => fieldsOf(location.hash);

function addressOf(fields) {
  const given = Object.entries(fields).filter(([, value]) => isShown(value));
  return `#${String(new URLSearchParams(given)).replaceAll("%2F", "/")}`;
}

function withFilters(fields) {
  const filters = Object.entries(here()).filter(([name]) => FILTERS.includes(name) && !(name in fields));
  return addressOf({ ...fields, ...Object.fromEntries(filters) });
}

const go = (fields) => location.assign(withFilters(fields));

/** Writes a default into the address, so that the link goes on meaning what the reader saw. */
const pin = (fields) => history.replaceState(history.state, "", addressOf({ ...here(), ...fields }));
