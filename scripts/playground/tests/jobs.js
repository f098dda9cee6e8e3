// Jobs: starting, following and showing them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ranked, visit } from "../harness.js";
import {
  browser,
  demo,
  ENDLESS,
  KEY,
  locked,
  MARCH,
  onDemo,
  ORDERS,
  press,
  queriesOf,
  requestOf,
  see,
  withKey,
} from "./steps.js";

test("a query can be stopped, and a job shows its stages and can be cancelled", () =>
  withKey(ENDLESS, async (page) => {
    await press(page, "Stop");
    // SQLite has no stages, so Hive's are put into the real job's progress.
    await page.route("**/v1/jobs", async (route) => {
      if (route.request().method() !== "GET") return route.continue();
      const json = await (await route.fetch()).json();
      if (json.jobs.length)
        json.jobs[0].progress.stages = [
          { name: "Stage-1", state: "RUNNING", fraction: 0.4, mapPercent: 80, reducePercent: 0 },
        ];
      await route.fulfill({ json });
    });
    await press(page, "Run as job");
    await see(page, ".job", "endless · running");
    await see(page, ".job", "map 80% · reduce 0%");
    await press(page, "Cancel job");
    await see(page, ".job", "endless · cancelled");
  }));

test("a double click starts one job, and a new tab lists it with its time and request", () =>
  onDemo({ ...MARCH, sessionId: "clicked twice" }, async (page) => {
    await page.locator("#run-job").dblclick({ delay: 60 });
    await see(page, ".job", "completed · 24 rows");
    const { jobs } = await (await fetch(`${demo.url}v1/jobs`)).json();
    const started = jobs.filter(({ request }) => request.sessionId === "clicked twice");
    assert.equal(started.length, 1);

    await visit(browser, demo.url, async (other) => {
      await other.locator("#show-jobs").click();
      const card = other.locator("#all-jobs .job", { hasText: "clicked twice" });
      const clock = new Date(started[0].createdAt).toLocaleTimeString("en-GB", { timeZone: "America/Los_Angeles" });
      assert.match(await card.locator("time").textContent(), new RegExp(`${clock} P[SD]T`));
      assert.deepEqual(JSON.parse(await card.locator("pre").textContent()), started[0].request);
    });
  }));

test("a job's result is shown with no query, outlasts a reload, and Back restores the request", () =>
  onDemo(MARCH, async (page) => {
    await press(page, "Run as job");
    await see(page, ".job", "completed · 24 rows");
    await page.locator("#groups [value=isp]").check();
    await ranked(page);

    const queries = queriesOf(page);
    await press(page, "Show");
    await see(page, "#status", /^24 rows.*from job/);
    assert.deepEqual(await requestOf(page), MARCH);
    await page.reload();
    await see(page, "#status", /^24 rows.*from job/);
    assert.deepEqual(queries, []);

    await page.goBack();
    await see(page, "#status", "72 rows");
  }));

test("a job of raw SQL that a program started is listed, and its rows can be shown", async () => {
  const request = { type: "sql", source: "local", sql: "SELECT 'raw' AS word, 9007199254740993 AS big" };
  const headers = { Authorization: `Bearer ${KEY}` };
  await fetch(`${locked.url}v1/jobs`, { method: "POST", headers, body: JSON.stringify(request) });
  await withKey(ORDERS, async (page) => {
    await page.locator("#show-jobs").click();
    await page.locator("#all-jobs .job", { hasText: "'raw'" }).getByRole("button", { name: "Show" }).click();
    await see(page, "#table", "9,007,199,254,740,993");
    assert.deepEqual(await requestOf(page), request);
  });
});
