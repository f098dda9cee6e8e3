import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, before, test } from "node:test";
import { answered, launch, linkTo, runLinked, serve, visit } from "./harness.js";

const KEY = "playground-test-key-0123456789";
const MARCH = {
  type: "query",
  topic: "CDN服務質量分析",
  interval: { start: "2020-03-16", end: "2020-03-16" },
  granularity: "1h",
  metric: "requests",
};
const folder = mkdtempSync(`${tmpdir()}/playground-`);
let browser, demo, locked;

before(async () => {
  cpSync(new URL("fixture", import.meta.url), folder, { recursive: true });
  demo = await serve("demo", folder);
  locked = await serve("serve", folder);
  browser = await launch();
});

after(async () => {
  await Promise.all([browser?.close(), demo?.stop(), locked?.stop()]);
  rmSync(folder, { recursive: true });
});

const onDemo = (request, steps, options) =>
  visit(
    browser,
    request ? linkTo(demo.url, request) : demo.url,
    async (page) => {
      if (request) await runLinked(page);
      await steps(page);
    },
    options,
  );
const withKey = (request, steps) =>
  visit(browser, linkTo(locked.url, request), async (page) => {
    await page.getByLabel("API key").fill(KEY);
    await page.keyboard.press("Enter");
    await runLinked(page);
    await steps(page);
  });
const requestOf = async (page) => JSON.parse(await page.locator("#json").inputValue());
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const see = (page, where, text) => page.locator(where).getByText(text).first().waitFor();
const copied = async (page, button) => {
  await press(page, button);
  await see(page, "#toast", button === "Copy link" ? "link" : "command");
  return page.evaluate(() => navigator.clipboard.readText());
};
const downloaded = async (page, button) => {
  const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
  return readFileSync(await download.path());
};

/** For each tenth of the chart's width, whether a line crosses its middle. */
const inked = (page) =>
  page
    .locator(".uplot")
    .first()
    .evaluate((plot) => {
      const [canvas, over] = [plot.querySelector("canvas"), plot.querySelector(".u-over")];
      return Array.from({ length: 10 }, (_, tenth) => {
        const x = over.offsetLeft + (over.clientWidth * (tenth + 0.5)) / 10;
        const { data } = canvas.getContext("2d").getImageData(x, over.offsetTop, 1, over.clientHeight);
        return data.some((red, at) => at % 4 === 0 && data[at + 2] - red > 100) ? "#" : " ";
      }).join("");
    });

test("it opens on a live chart, under a strict policy", () =>
  onDemo(null, async (page) => {
    await answered(page);
    assert.equal(await inked(page), "##########");
    await see(page, ".legend", "partial bucket");
    assert.equal(await page.locator("#warnings p").count(), 0);
    const policy = (await fetch(demo.url)).headers.get("Content-Security-Policy");
    assert.match(policy, /^default-src 'none'/);
    assert.doesNotMatch(policy, /unsafe/);
  }));

test("clicks write the request", () =>
  onDemo(null, async (page) => {
    await press(page, "6h");
    await page.locator("#granularity").selectOption({ label: "1h" });
    await page.locator("#metrics").getByLabel("錯誤率").check();
    await page.locator("#groups").getByLabel("domain").check();
    await page.locator("#top-n").fill("2");
    await page.keyboard.press("Tab");
    await page.getByLabel("Other").check();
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
    await page.getByLabel("A regular expression").fill("shop");
    await page.keyboard.press("Enter");
    where.filters[1].pattern = "shop";
    assert.deepEqual(await requestOf(page), typed);
    await page.locator("#json").fill('{ "type": ');
    await see(page, "#problem", "invalid_json");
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

test("times are in the query's zone, and a drag zooms", () =>
  onDemo(MARCH, async (page) => {
    await answered(page);
    assert.equal(await page.locator("#table td").first().textContent(), "2020-03-16 00:00 +08:00");
    const { x, y, width } = await page.locator(".u-over").boundingBox();
    await page.mouse.move(x + (width * 6.2) / 23, y + 50);
    await see(page, ".tip", "2020-03-16 06:00 +08:00");
    await page.mouse.down();
    await page.mouse.move(x + (width * 11.5) / 23, y + 50, { steps: 3 });
    await page.mouse.up();
    await see(page, "#status", "6 rows");
    assert.match((await requestOf(page)).interval.start, /^2020-03-16 06:/);
  }));

test("time that no table holds is a warning and a gap", () =>
  onDemo({ ...MARCH, interval: { start: "2020-03-16", end: "2020-03-17" } }, async (page) => {
    await see(page, "#warnings", "partial_coverage");
    assert.equal(await inked(page), "#####     ");
    await press(page, "Plan");
    await see(page, "#plan", "2020-03-17 00:00 → 2020-03-18 00:00");
  }));

test("the plan has the tables, the reasons, the SQL and the cache", () =>
  onDemo(MARCH, async (page) => {
    await answered(page);
    await press(page, "Run");
    await see(page, "#status", "cache hit");
    await press(page, "Plan");
    assert.deepEqual(await page.locator("#plan .timeline b").allTextContents(), ["archive_hourly"]);
    assert.match(await page.locator("#plan .timeline").innerText(), /^daily\s+.*1d/m);
    await page.getByText("SQL for archive_hourly").click();
    await see(page, "#plan", "FROM cdn_2020_1h");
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

test("a link and a download carry the same request", () =>
  onDemo(MARCH, async (page) => {
    await page.locator("#groups").getByLabel("isp").check();
    await answered(page);
    const csv = (await downloaded(page, page.getByRole("button", { name: "CSV" }))).toString();
    assert.match(csv, /^\ufefftimeBucket,isp,requests\r\n2020-03-16T00:00:00\+08:00,中國/);
    assert.equal((await downloaded(page, page.getByRole("button", { name: "XLSX" }))).toString("latin1", 0, 2), "PK");
    await visit(browser, await copied(page, "Copy link"), async (other) => {
      const bodies = [];
      other.on("request", (request) => bodies.push(request.postData()));
      await other.locator("#groups [value=isp]:checked").waitFor();
      await other.waitForTimeout(300);
      assert.ok(!bodies.some((body) => body?.includes("interval")), "a link does not run by itself");
      await runLinked(other);
      await see(other, "#status", "72 rows");
      await other.reload();
      await see(other, "#status", "72 rows");
    });
  }));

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

test("it fits a phone, in the dark", () =>
  onDemo(
    { ...MARCH, groups: ["isp", "domain"] },
    async (page) => {
      const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
      await answered(page);
      assert.equal(await overflow(), 0);
      assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(15, 18, 24)");
      await press(page, "Catalog");
      await see(page, "#topic-page", "five_minutes");
      assert.equal(await overflow(), 0);
    },
    { viewport: { width: 360, height: 740 }, colorScheme: "dark" },
  ));

test("it asks for a key, and keeps it out of what is copied", () =>
  visit(browser, locked.url, async (page) => {
    await page.getByLabel("API key").fill("wrong");
    await page.keyboard.press("Enter");
    await see(page, "dialog", "refused that key");
    await page.getByLabel("API key").fill(KEY);
    await page.keyboard.press("Enter");
    await answered(page);
    const where = { operator: "eq", name: "label", value: "<img src=x>it's" };
    await page.locator("#json").fill(JSON.stringify({ ...MARCH, topic: "awkward", metric: "n", where }));
    const [link, command] = [await copied(page, "Copy link"), await copied(page, "Copy as curl")];
    assert.ok(!(link + command).includes(KEY));
    const env = { PATH: process.env.PATH, METRICGATE_KEY: KEY };
    assert.equal(JSON.parse(execSync(command, { env, stdio: "pipe" })).rows.length, 6);
  }));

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

test("a job runs, outlives a reload, and its result can be shown and downloaded", () =>
  onDemo(MARCH, async (page) => {
    await answered(page);
    await page.getByLabel("Run on change").uncheck();
    await press(page, "Run as job");
    await see(page, ".job", "completed · 24 rows");
    await page.reload();
    await press(page, "Show");
    await answered(page);
    const csv = await downloaded(page, page.locator(".job").getByRole("button", { name: "CSV" }));
    assert.equal(csv.toString().trim().split("\n").length, 25);
  }));

test("a query can be stopped, and a job shows its stages and can be cancelled", () =>
  withKey({ ...MARCH, topic: "endless", metric: "n" }, async (page) => {
    await press(page, "Stop");
    // SQLite has no stages, so Hive's are put into the real job's progress.
    await page.route("**/v1/jobs/*", async (route) => {
      if (route.request().method() !== "GET") return route.continue();
      const json = await (await route.fetch()).json();
      json.progress.stages = [{ name: "Stage-1", state: "RUNNING", fraction: 0.4, mapPercent: 80, reducePercent: 0 }];
      await route.fulfill({ json });
    });
    await press(page, "Run as job");
    await see(page, ".job", "endless · running");
    await see(page, ".job", "map 80% · reduce 0%");
    await press(page, "Cancel job");
    await see(page, ".job", "endless · cancelled");
  }));
