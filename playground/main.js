// Starts the page. Events call `actions/`, which change the one state in `state/`, from which all else is drawn.

import { runNow } from "./actions/commands.js";
import { watchJobs } from "./actions/jobs.js";
import { loadNeededLeaderboards } from "./actions/leaderboards.js";
import { followHistory } from "./actions/navigation.js";
import { connect } from "./actions/session.js";
import { loadNeededTopics } from "./actions/topics.js";
import { commitTyping } from "./form/fields.js";
import { drawCatalog } from "./pages/catalog.js";
import { drawDialogs } from "./pages/dialogs.js";
import { drawHeader } from "./pages/header.js";
import { drawJobs } from "./pages/jobs.js";
import { drawQuery } from "./pages/query.js";
import { subscribe } from "./state/store.js";

subscribe(drawHeader);
subscribe(drawQuery);
subscribe(drawCatalog);
subscribe(drawJobs);
subscribe(drawDialogs);
subscribe(loadNeededTopics);
subscribe(loadNeededLeaderboards);

window.onpopstate = followHistory;
window.onkeydown = (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  commitTyping();
  runNow();
};
// Another tab may have started a job meanwhile.
document.onvisibilitychange = () => {
  if (!document.hidden) watchJobs();
};
// The browser kept this page whole while the user was elsewhere, and they may have signed out there.
window.onpageshow = (event) => {
  if (event.persisted) connect();
};

followHistory();
connect();
