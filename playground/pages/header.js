// The header: which page is shown, and whose key is in use.

import { isLive, watchJobs } from "../actions/jobs.js";
import { openPage } from "../actions/navigation.js";
import { askForKey, useKey } from "../actions/session.js";
import { byId, setText } from "../dom.js";
import { state, whenChanged } from "../state/store.js";
import { joined } from "../text.js";

/** @import { Session, State } from "../state/types.js" */

const PAGES = /** @type {const} */ (["query", "catalog", "jobs"]);

/** @param {State} state */
export function drawHeader({ place, request, session }) {
  for (const page of PAGES) {
    byId(page).hidden = page !== place.page;
    byId(`show-${page}`).ariaPressed = String(page === place.page);
  }
  // The title names each step in the menu of the Back button.
  const subject = { query: typeof request.topic === "string" && request.topic, catalog: "Catalog", jobs: "Jobs" };
  document.title = joined(subject[place.page], "metricgate");
  scrollToTop(place.page);
  drawJobCount(session);
  drawAccount(session);
}

const scrollToTop = whenChanged((/** @type {string} */ _page) => window.scrollTo(0, 0));

/** @param {Session} session */
function drawJobCount({ jobs, hasOlderJobs }) {
  const count = byId("job-count");
  count.hidden = jobs.length === 0;
  count.classList.toggle("live", jobs.some(isLive));
  setText(count, `${jobs.length}${hasOlderJobs ? "+" : ""}`);
}

/** @param {Session} session */
function drawAccount({ client, caller, status }) {
  const signedIn = caller?.authenticated ? caller : undefined;
  byId("account").hidden = !client.hasKey && status !== "refused";
  byId("sign-out").hidden = !client.hasKey;
  setText(byId("sign-in"), client.hasKey ? "Change key" : "Sign in");
  setText(byId("caller"), signedIn ? `Signed in as ${signedIn.name}` : "");
  byId("caller").title = signedIn ? `Permissions: ${["query", ...signedIn.permissions].join(", ")}` : "";
}

byId("show-query").onclick = () => openPage("query");
byId("show-catalog").onclick = () => openPage("catalog");
byId("show-jobs").onclick = () => {
  openPage("jobs");
  watchJobs();
};
byId("sign-in").onclick = () => askForKey(state.session.client.hasKey ? "Use another key." : undefined);
byId("sign-out").onclick = () => useKey(null);
