// Back, Forward, reloads and links: no step loses work.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answered, linkTo, runLinked, visit } from "../harness.js";
import {
  browser,
  choose,
  copied,
  demo,
  MARCH,
  onDemo,
  press,
  queriesOf,
  requestOf,
  see,
  zoomToMorning,
} from "./steps.js";

const SHARED = { operator: "eq", name: "isp", value: "中國電信" };
const OWN = { operator: "regex", name: "domain", pattern: "weibo" };
const DETAILED = {
  ...MARCH,
  groups: ["isp", "province"],
  where: { operator: "and", filters: [SHARED, OWN] },
  having: { operator: "gt", name: "errors", value: 0 },
  orders: [{ name: "requests", sort: "desc" }],
  compare: "1d",
};

test("Back undoes a zoom with no new query, and Forward does it again", () =>
  onDemo(MARCH, async (page) => {
    await page.locator("#explore").uncheck();
    await zoomToMorning(page);
    const queries = queriesOf(page);
    await page.goBack();
    await see(page, "#status", "24 rows");
    assert.deepEqual(await requestOf(page), MARCH);
    await page.goForward();
    await see(page, "#status", /^6 rows/);
    assert.deepEqual(queries, []);
  }));

test("another topic keeps what applies to it, and Back restores the rest", () =>
  onDemo(DETAILED, async (page) => {
    await answered(page);
    await choose(page, "#topic", "video · 視頻播放質量");
    await see(page, "figcaption", "first_frame_rate");
    assert.deepEqual(await requestOf(page), {
      type: "query",
      topic: "video",
      interval: MARCH.interval,
      granularity: "1h",
      groups: ["isp"],
      where: SHARED,
      compare: "1d",
      metrics: ["first_frame_rate"],
    });
    await page.goBack();
    await see(page, "figcaption", "requests");
    assert.deepEqual(await requestOf(page), DETAILED);
  }));

test("a metric of the catalog keeps the time, the groups and the filters", () =>
  onDemo(DETAILED, async (page) => {
    await press(page, "Catalog");
    await press(page, "bytes");
    await see(page, "figcaption", "流量");
    const { interval, groups, where, having } = await requestOf(page);
    assert.deepEqual(
      [interval, groups, where, having],
      [DETAILED.interval, DETAILED.groups, DETAILED.where, DETAILED.having],
    );
    await page.goBack();
    await see(page, "#topic-page", "What each table holds");
    await page.goBack();
    assert.deepEqual(await requestOf(page), DETAILED);
  }));

test("a reload keeps edits that have not run, and text that is not JSON yet", () =>
  onDemo(MARCH, async (page) => {
    await page.getByLabel("Run on change").uncheck();
    await page.locator("#groups [value=isp]").check();
    await page.reload();
    await see(page, "#waiting", "has not run");
    assert.deepEqual((await requestOf(page)).groups, ["isp"]);
    await page.locator("#json").fill('{ "type": "que');
    await page.reload();
    assert.equal(await page.locator("#json").inputValue(), '{ "type": "que');
    await page.goBack();
    await page.locator("#groups [value=isp]:checked").waitFor();
  }));

test("a link fills in the form and waits for Run, in a new tab or an open one", () =>
  onDemo({ ...MARCH, groups: ["isp"] }, async (page) => {
    await visit(browser, await copied(page, "Copy link"), async (other) => {
      const queries = queriesOf(other);
      await other.locator("#groups [value=isp]:checked").waitFor();
      await press(other, "Catalog");
      await press(other, "Query");
      await other.reload();
      await see(other, "#waiting", "has not run");
      assert.deepEqual(queries, []);
      await runLinked(other);
      await see(other, "#status", "72 rows");
      await other.reload();
      await see(other, "#status", "72 rows");

      await other.goto(linkTo(demo.url, MARCH));
      await see(other, "#waiting", "answers an earlier request");
      assert.deepEqual(await requestOf(other), MARCH);
    });
  }));

test("Back asks again for an answer that has grown old", () =>
  onDemo(MARCH, async (page) => {
    await page.locator("#explore").uncheck();
    await zoomToMorning(page);
    await page.clock.setFixedTime(Date.now() + 3_600_000);
    const queries = queriesOf(page);
    await page.goBack();
    await see(page, "#status", "24 rows");
    assert.equal(queries.length, 1);
  }));
