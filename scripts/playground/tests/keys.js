// Keys: whose is in use, and that nothing outlasts one.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { test } from "node:test";
import { answered, ranked, visit } from "../harness.js";
import {
  AWKWARD,
  browser,
  copied,
  ENDLESS,
  enterKey,
  KEY,
  locked,
  press,
  requestOf,
  see,
  TENANT_KEY,
  THROTTLED_KEY,
  withKey,
} from "./steps.js";

test("it asks for a key, and keeps it out of what is copied", () =>
  visit(browser, locked.url, async (page) => {
    await enterKey(page, "wrong");
    await see(page, "dialog", "refused that key");
    await enterKey(page, KEY);
    await answered(page);
    await see(page, "header", "Signed in as tester");
    assert.equal(await page.locator("#problem").textContent(), "");
    const where = { operator: "eq", name: "label", value: "<img src=x>it's" };
    await page.locator("#json").fill(JSON.stringify({ ...AWKWARD, where }));
    const [link, command] = [await copied(page, "Copy link"), await copied(page, "Copy as curl")];
    await see(page, "#toast", "METRICGATE_KEY");
    assert.ok(!(link + command).includes(KEY));
    const env = { PATH: process.env.PATH, METRICGATE_KEY: KEY };
    assert.equal(JSON.parse(execSync(command, { env, stdio: "pipe" })).rows.length, 6);
  }));

/** Fills every part of the page with what only the tester may see. */
async function lookAtEverything(page) {
  await ranked(page);
  await press(page, "Run as job");
  await see(page, ".job", "completed");
  await press(page, "Catalog");
  await see(page, "#topic-page", "<b>u</b>");
  await page.locator("#show-jobs").click();
  await see(page, "#all-jobs", "completed");
  await press(page, "Query");
}

/** Hidden parts count too. The request stays, as it is the user's own. */
async function assertAllGone(page) {
  const text = await page.locator("body").textContent();
  for (const trace of ["<img src=x>", "<b>u</b>", "別名", "endless", "completed", "tester", "+05:30"]) {
    assert.ok(!text.includes(trace), `${trace} is still in the page`);
  }
  assert.equal(await page.locator("canvas").count(), 0);
}

test("signing out takes away the rows, the catalog and the jobs", () =>
  withKey({ ...AWKWARD, groups: ["label"] }, async (page) => {
    await lookAtEverything(page);
    await press(page, "Sign out");
    await see(page, "dialog", "needs a key");
    await assertAllGone(page);
    await page.reload();
    await see(page, "dialog", "needs a key");
    assert.equal((await requestOf(page)).topic, "awkward");
  }));

test("another key sees nothing of the last one's, even after Back", () =>
  withKey(AWKWARD, async (page) => {
    await answered(page);
    await page.locator("#groups [value=label]").check();
    await lookAtEverything(page);
    await press(page, "Change key");
    await enterKey(page, TENANT_KEY);
    await see(page, "header", "Signed in as tenant");
    for (let step = 0; step < 4; step++) {
      await assertAllGone(page);
      await page.goBack();
    }
    await page.locator("#problem .error").waitFor();
    await assertAllGone(page);
  }));

test("an answer that is still on its way is not shown under the next key", () =>
  withKey(AWKWARD, async (page) => {
    await ranked(page);
    const held = [];
    await page.route("**/v1/query", async (route) => {
      if (route.request().headers().authorization !== `Bearer ${KEY}`) return route.continue();
      held.push([route, await route.fetch()]);
    });
    await page.locator("#groups [value=label]").check();
    await page.getByRole("button", { name: "Stop" }).waitFor();
    await press(page, "Change key");
    await enterKey(page, TENANT_KEY);
    await page.locator("#problem .error").waitFor();
    assert.equal(held.length, 1);
    await held[0][0].fulfill({ response: held[0][1] });
    await page.waitForTimeout(300);
    await assertAllGone(page);
  }));

test("after a refusal, a good key clears the error and a running job's card goes on", () =>
  withKey(ENDLESS, async (page) => {
    await page.getByLabel("Run on change").uncheck();
    await press(page, "Stop");
    await press(page, "Run as job");
    await see(page, ".job", "endless · running");
    await page.route("**/v1/jobs", (route) => route.continue({ headers: { authorization: "Bearer expired" } }), {
      times: 1,
    });
    await see(page, "dialog", "refused that key");
    await assert.rejects(page.locator(".job").waitFor({ timeout: 100 }));

    await enterKey(page, KEY);
    await see(page, ".job", "endless · running");
    assert.equal(await page.locator(".notice.error:visible").count(), 0);
    await press(page, "Cancel job");
    await see(page, ".job", "endless · cancelled");
  }));

test("a 429 at the start is waited out", () =>
  visit(browser, locked.url, async (page) => {
    await page.getByLabel("API key").waitFor();
    await page.route("**/v1/caller", (route) => route.fulfill({ status: 429, headers: { "Retry-After": "1" } }), {
      times: 1,
    });
    const refusals = [];
    page.on("response", (response) => response.status() === 429 && refusals.push(response.url()));
    await enterKey(page, THROTTLED_KEY);
    await see(page, "#status", "The server is busy");
    await answered(page);
    assert.ok(refusals.length > 1, "the key's own rate was reached too");
    assert.equal(await page.locator(".notice.error:visible").count(), 0);
  }));
