// The leaderboards: their numbers, and what a click does.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answered, ranked } from "../harness.js";
import { demo, MARCH, onDemo, ORDERS, press, queriesOf, requestOf, see, textsOf, withKey } from "./steps.js";

const boardOf = (page, dimension) => page.getByRole("region", { name: `Top values of ${dimension}` });
const pick = (page, dimension, value) => boardOf(page, dimension).getByRole("button", { name: value }).click();

/** Each value of a leaderboard, with its whole amount and its change. */
async function entriesOf(page, dimension) {
  await ranked(page);
  const entries = boardOf(page, dimension).getByRole("button");
  return entries.evaluateAll((all) =>
    all.map(({ children: [name, amount, change] }) => [name.textContent, amount.title, change.textContent]),
  );
}

/** The same, asked of the server. */
async function expectedOf(dimension, where) {
  const orders = [{ name: "requests", sort: "desc" }];
  const body = JSON.stringify({ ...MARCH, granularity: null, groups: [dimension], where, compare: "1d", orders });
  const { rows } = await (await fetch(`${demo.url}v1/query`, { method: "POST", body })).json();
  const percent = { style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" };
  return rows.map((row) => [
    String(row[dimension]),
    row.requests.toLocaleString("en"),
    row.requests_change.toLocaleString("en", percent),
  ]);
}

test("each dimension has its top values and their change, beside the chart", () =>
  onDemo(MARCH, async (page) => {
    for (const dimension of ["isp", "domain", "province", "status"]) {
      assert.deepEqual(await entriesOf(page, dimension), await expectedOf(dimension));
    }
    const chart = await page.locator("#charts").boundingBox();
    const boards = await page.locator("#leaderboards").boundingBox();
    assert.ok(boards.x >= chart.x + chart.width && boards.y === chart.y);
  }));

test("a click filters the chart and the other leaderboards, and another undoes it", () =>
  onDemo({ ...MARCH, groups: ["status"] }, async (page) => {
    const statuses = await entriesOf(page, "status");
    await pick(page, "status", /^502/);
    await see(page, "#status", "24 rows");
    const where = { operator: "eq", name: "status", value: 502 };
    assert.deepEqual((await requestOf(page)).where, where);
    assert.deepEqual(await entriesOf(page, "isp"), await expectedOf("isp", where));
    assert.deepEqual(await entriesOf(page, "status"), statuses);
    assert.deepEqual(await textsOf(page, ".board [aria-pressed=true]:focus .name"), ["502"]);

    await pick(page, "status", /^404/);
    assert.deepEqual(await textsOf(page, ".filter .chip span"), ["502", "404"]);
    await pick(page, "status", /^502/);
    await pick(page, "status", /^404/);
    assert.equal((await requestOf(page)).where, undefined);
  }));

test("they cover the chart's whole buckets, and rank by the metric that is chosen", () =>
  onDemo(
    {
      ...MARCH,
      interval: { start: "2020-03-16 10:00", end: "2020-03-16 11:00", snap: true },
      granularity: "1d",
      metric: null,
      metrics: ["errors", "requests"],
    },
    async (page) => {
      await page.getByLabel("Rank by").selectOption({ label: "requests" });
      assert.deepEqual(await entriesOf(page, "isp"), await expectedOf("isp"));
    },
  ));

test("values that lack some of the time are marked", () =>
  onDemo({ ...MARCH, interval: { start: "2020-03-16", end: "2020-03-17" } }, async (page) => {
    await ranked(page);
    assert.equal(await page.locator(".board .badge.warn").count(), 4);
  }));

test("booleans, decimals and null filter as themselves, and more dimensions wait to be asked for", () =>
  withKey(ORDERS, async (page) => {
    await pick(page, "paid", /^true/);
    await pick(page, "city", /^null/);
    await pick(page, "price", /^12345678901234567\.891/);
    assert.deepEqual(
      (await entriesOf(page, "product")).map(([name]) => name),
      ["yacht"],
    );
    const text = await page.locator("#json").inputValue();
    assert.deepEqual(text.match(/(?<="value": )\S+/g), ["true", "null", "12345678901234567.891"]);

    assert.equal(await boardOf(page, "carrier").count(), 0);
    await press(page, "Show 1 more dimension");
    await boardOf(page, "carrier").getByText("post").waitFor();
  }));

test("turned off, they cost no query", () =>
  onDemo(MARCH, async (page) => {
    await ranked(page);
    await page.locator("#explore").uncheck();
    const queries = queriesOf(page);
    await page.reload();
    await answered(page);
    await page.waitForTimeout(300);
    assert.equal(queries.length, 1);
  }));
