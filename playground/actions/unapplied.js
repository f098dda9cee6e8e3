// Edits that wait for the server, such as a typed filter value that is being looked up.
// Whatever sends the request waits for them, so that it never goes without something that the form shows.

/** @type {Set<Promise<unknown>>} */
const unapplied = new Set();

/** @param {Promise<unknown>} edit */
export function applyLater(edit) {
  unapplied.add(edit);
  edit.finally(() => unapplied.delete(edit));
}

export function editsApplied() {
  return Promise.allSettled(unapplied);
}
