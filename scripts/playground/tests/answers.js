// The table, the plan and the catalog.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answered, ranked } from "../harness.js";
import { enter, inked, MARCH, onDemo, ORDERS, press, see, textsOf, withKey } from "./steps.js";

test("data stays text, long integers stay exact, and gaps stay gaps", () =>
  withKey(
    {
      ...MARCH,
      topic: "awkward",
      interval: { start: "2020-03-16", until: "2020-03-16 10:00" },
      metric: null,
      metrics: ["n", "big"],
      groups: ["label"],
    },
    async (page) => {
      await see(page, "#table", "9,007,199,254,740,993");
      await see(page, ".legend", "<img src=x>it's");
      assert.equal(await inked(page), "##      ##");
      await press(page, "Catalog");
      await see(page, "#topic-page", "<b>u</b>");
      assert.equal(await page.locator("main img").count(), 0);
    },
  ));

test("the plan has the tables, the reasons, the SQL and the cache", () =>
  onDemo({ ...MARCH, interval: { start: "2020-03-16", until: "2020-03-16 12:00" } }, async (page) => {
    await answered(page);
    await press(page, "Run");
    await see(page, "#status", "cache hit");
    await press(page, "Plan");
    assert.deepEqual(await page.locator("#plan .timeline b").allTextContents(), ["archive_hourly"]);
    assert.match(await page.locator("#plan .timeline").innerText(), /^daily\s+.*1d/m);
    await see(page, "#plan summary", "cached");
    await page.getByText("SQL for archive_hourly").click();
    await see(page, "#plan", "FROM cdn_2020_1h");
    await page.getByText("Operators").click();
    await see(page, ".operators", "Scan");
  }));

test("the catalog shows rules and holdings, and opens a metric", () =>
  onDemo(null, async (page) => {
    await answered(page);
    await press(page, "Catalog");
    await page.getByRole("button", { name: "視頻播放質量" }).click();
    await see(page, "#topic-page", "100 * stalled_plays / plays");
    await see(page, "#topic-page", "2020-03-01 00:00 → 2020-03-17 00:00");
    await press(page, "stall_rate");
    await see(page, "figcaption", "卡頓率");
  }));

test("the plan says why the winner won, and that the metric does not merge", () =>
  onDemo(
    { type: "query", topic: "cdn", metric: "bandwidth", interval: { start: "now-7d", end: "now", snap: true } },
    async (page) => {
      await press(page, "Plan");
      await see(page, "#plan .reason", /merge/);
      assert.doesNotMatch(await page.locator("#plan").textContent(), /can serve no time that the chosen/);
    },
  ));

test("the catalog says how far back each metric goes", () =>
  onDemo(null, async (page) => {
    await press(page, "Catalog");
    const rowOf = (name) =>
      page.locator("#topic-page tr", { has: page.getByRole("button", { name, exact: true }) }).textContent();
    assert.match(await rowOf("requests"), /2020-03-01 00:00 → now.*down to 5m.*merges by sum/);
    assert.match(await rowOf("bandwidth_peak"), /2020-03-16 00:00 → now/);
    assert.match(await rowOf("bandwidth"), /does not merge/);
  }));

test("the Other row has that name, and no column of its own", () =>
  onDemo({ ...MARCH, granularity: null, groups: ["domain"], top: { n: 2, other: true } }, async (page) => {
    await answered(page);
    assert.deepEqual(await textsOf(page, "#table th .name"), ["domain", "requests"]);
    assert.deepEqual(await textsOf(page, "#table td:first-child"), [
      "img.weibo.example",
      "static.shop.example",
      "Other",
    ]);
  }));

test("decimals keep every digit in the table, the chart and a filter", () =>
  withKey({ ...ORDERS, groups: ["price"] }, async (page) => {
    await ranked(page);
    assert.deepEqual(await textsOf(page, "td.numeric"), ["0.500", "12,345,678,901,234,567.891"]);
    await page.locator(".u-over").hover();
    await see(page, ".tip", "12,345,678,901,234,567.891");

    await press(page, "Add filter");
    await page.getByLabel("Dimension").selectOption({ label: "price" });
    await enter(page, "[role=combobox]", "12345678901234567.891");
    await see(page, "#status", /^1 row/);
    await page.reload();
    await see(page, "#status", /^1 row/);
    assert.match(await page.locator("#json").inputValue(), /"value": 12345678901234567\.891\n/);
  }));

test("a series that has vanished shows, with its fall", () =>
  withKey({ ...ORDERS, granularity: null, groups: ["product"], compare: "1d" }, async (page) => {
    await ranked(page);
    assert.deepEqual(await textsOf(page, "#table tr:has-text('ink') td"), ["ink", "null", "2.125", "-100%"]);
    assert.deepEqual(await textsOf(page, ".board button:has-text('ink') > *"), ["ink", "–", "-100%"]);
  }));
