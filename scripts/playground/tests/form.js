// The form: what its fields write, offer and drop.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answered } from "../harness.js";
import { choose, enter, MARCH, onDemo, ORDERS, press, requestOf, see, textsOf, withKey } from "./steps.js";

test("clicks write the request", () =>
  onDemo(null, async (page) => {
    await press(page, "6h");
    await page.locator("#granularity").selectOption({ label: "1h" });
    await page.locator("#metrics").getByLabel("錯誤率").check();
    await page.locator("#groups").getByLabel("domain").check();
    await page.locator("#top-n").fill("2");
    await page.keyboard.press("Tab");
    await page.getByLabel("as Other").check();
    await page.getByLabel("Compare with").selectOption({ label: "a week before" });
    await press(page, "Add filter");
    await page.getByLabel("Values of isp").first().fill("電");
    await page.getByRole("option", { name: "中國電信" }).click();
    await answered(page);
    assert.deepEqual(await requestOf(page), {
      type: "query",
      topic: "cdn",
      interval: { start: "now-6h", end: "now", snap: true },
      granularity: "1h",
      metrics: ["requests", "error_rate"],
      groups: ["domain"],
      top: { n: 2, by: "requests", other: true },
      compare: "1w",
      where: { operator: "eq", name: "isp", value: "中國電信" },
    });
    assert.equal(await page.locator(".uplot").count(), 2);
    assert.deepEqual(await page.locator(".legend button").allTextContents(), [
      "img.weibo.example",
      "static.shop.example",
      "Other",
    ]);
  }));

test("the form follows the JSON, and keeps what it has no field for", () =>
  onDemo(null, async (page) => {
    await answered(page);
    const either = { operator: "or", filters: [{ operator: "eq", name: "status", value: 200 }] };
    const where = { operator: "and", filters: [either, { operator: "regex", name: "domain", pattern: "weibo" }] };
    const having = { operator: "gt", name: "requests", value: 0 };
    const typed = { ...MARCH, granularity: { data: 2, unit: "h" }, where, having };
    await page.locator("#json").fill(JSON.stringify(typed));
    await answered(page);
    assert.equal(await page.locator("#start").inputValue(), "2020-03-16");
    await page.getByRole("textbox", { name: "A regular expression" }).fill("shop");
    await page.keyboard.press("Enter");
    where.filters[1].pattern = "shop";
    assert.deepEqual(await requestOf(page), typed);
    await page.locator("#json").fill('{ "type": ');
    await see(page, "#waiting", "not a JSON object");
    assert.ok(await page.locator("#start").isDisabled());
  }));

test("an error shows at the field that its pointer names", () =>
  onDemo(
    {
      ...MARCH,
      where: {
        operator: "and",
        filters: [
          { operator: "eq", name: "isp", value: "x" },
          { operator: "regex", name: "domain", pattern: "(" },
        ],
      },
    },
    async (page) => {
      await page.locator(".filter").nth(1).locator("#fault").waitFor();
      assert.equal((await page.locator(".editor mark").allTextContents()).join(""), '"pattern":"("');
      await page.getByRole("button", { name: "Remove this filter" }).nth(1).click();
      await page.locator("#start").fill("16/03/2020");
      await page.keyboard.press("Enter");
      await page.locator("#start[aria-invalid=true]").waitFor();
      await page.locator("#start").fill("2020-03-16");
      await page.keyboard.press("Control+Enter");
      await see(page, "#table", "No stored row matches");
      assert.equal(await page.locator("#fault, [aria-invalid], .editor mark").count(), 0);
    },
  ));

test("a query can be built with the keyboard alone", () =>
  onDemo(MARCH, async (page) => {
    await answered(page);
    const tabTo = async (selector) => {
      for (let presses = 0; !(await page.locator(`${selector}:focus`).count()); presses++) {
        assert.ok(presses < 60, `Tab never reaches ${selector}`);
        await page.keyboard.press("Tab");
      }
    };
    await page.locator("#show-query").focus();
    await tabTo("#groups [value=isp]");
    await page.keyboard.press("Space");
    await tabTo("#add-filter");
    await page.keyboard.press("Enter");
    await tabTo("[role=combobox]");
    await page.keyboard.press("ArrowDown");
    await page.getByRole("option", { name: "中國移動" }).waitFor();
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await answered(page);
    assert.deepEqual(await page.locator(".legend button").allTextContents(), ["中國移動"]);
  }));

/** Makes the search for values slow, so that whatever follows the typing overtakes it. */
function slowDownSearch(page) {
  return page.route("**/v1/query", async (route) => {
    if (route.request().postData().includes("getDimensionValues")) await page.waitForTimeout(600);
    await route.continue();
  });
}

test("a typed filter value applies on Tab, and Run waits for it", () =>
  onDemo({ ...MARCH, groups: ["isp"] }, async (page) => {
    await see(page, "#status", "72 rows");
    await page.getByLabel("Run on change").uncheck();
    await slowDownSearch(page);
    await press(page, "Add filter");
    await page.getByLabel("Values of isp").first().fill("中國電信");
    await page.keyboard.press("Tab");
    await press(page, "Run");
    await see(page, "#status", "24 rows");
    assert.deepEqual((await requestOf(page)).where, { operator: "eq", name: "isp", value: "中國電信" });
  }));

test("Enter in a search takes the only match, before or after it shows", () =>
  onDemo(MARCH, async (page) => {
    await slowDownSearch(page);
    await press(page, "Add filter");
    await page.getByLabel("Dimension").selectOption({ label: "domain" });
    await enter(page, "[role=combobox]", "shop");
    await see(page, ".filter .chip", "static.shop.example");

    await page.locator("[role=combobox]").fill("games");
    await page.getByRole("option", { name: "dl.games.example", selected: true }).waitFor();
    await page.keyboard.press("Enter");

    await page.locator("[role=combobox]").fill("weibo");
    await page.getByRole("option", { name: "as typed", selected: true }).waitFor();
    await page.keyboard.press("Enter");
    assert.deepEqual((await requestOf(page)).where.values, ["static.shop.example", "dl.games.example", "weibo"]);
  }));

test("a sort goes with its column, whichever change takes that", () =>
  onDemo({ ...MARCH, metric: null, metrics: ["requests", "errors"], groups: ["isp"], compare: "1d" }, async (page) => {
    const removals = {
      requests_change: () => choose(page, "#compare", "nothing"),
      errors: () => page.locator("#metrics [value=errors]").uncheck(),
      isp: () => page.locator("#groups [value=isp]").uncheck(),
      timeBucket: () => choose(page, "#granularity", "none"),
    };
    for (const [name, remove] of Object.entries(removals)) {
      await answered(page);
      await page.locator(`th [name=${name}]`).click();
      await page.locator("th[aria-sort=descending]").waitFor();
      await remove();
      await answered(page);
      assert.equal((await requestOf(page)).orders, undefined, name);
    }
    await see(page, "#toast", "Dropped the sort");
  }));

test("only granularities that a table can answer are offered", async () => {
  const finest = async (page) => {
    await answered(page);
    return (await textsOf(page, "#granularity option")).slice(2, 4);
  };
  await onDemo(MARCH, async (page) => {
    assert.deepEqual(await finest(page), ["5m", "15m"]);
    await enter(page, "#start", "2020-03-05");
    await enter(page, "#end", "2020-03-06");
    assert.deepEqual(await finest(page), ["1h", "6h"]);
  });
  await withKey(ORDERS, async (page) => assert.deepEqual(await finest(page), ["1d", "1w"]));
});

test("a field that is being typed in outlasts an answer that arrives", () =>
  onDemo(MARCH, async (page) => {
    await answered(page);
    await page.locator("#totals").check();
    await page.locator("#start").fill("2020-03-1");
    await answered(page);
    assert.equal(await page.locator("#start").inputValue(), "2020-03-1");
  }));
