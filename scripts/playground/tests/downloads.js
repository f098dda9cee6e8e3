// Downloads: the rows on the screen, and never a short file that looks whole.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answered } from "../harness.js";
import { downloaded, MARCH, onDemo, press, requestOf, see } from "./steps.js";

const rowsIn = (csv) => csv.trim().split("\n").length - 1;

test("a download has the rows on the screen, and not those of an edit that has not run", () =>
  onDemo({ ...MARCH, groups: ["isp"] }, async (page) => {
    await answered(page);
    await page.getByLabel("Run on change").uncheck();
    await page.locator("#groups [value=isp]").uncheck();
    await see(page, "#waiting", "answers an earlier request");
    const csv = await downloaded(page, "#downloads", "CSV");
    assert.match(csv, /^\ufefftimeBucket,isp,requests\r\n2020-03-16T00:00:00\+08:00,中國/);
    assert.equal(rowsIn(csv), 72);
    assert.match(await downloaded(page, "#downloads", "XLSX"), /^PK/);
  }));

test("a download keeps the buckets on the screen when the clock has moved on", () =>
  onDemo(null, async (page) => {
    await answered(page);
    const first = await page.locator("#table td").first().textContent();
    const sent = page.waitForRequest("**/v1/query?format=csv");
    const csv = await downloaded(page, "#downloads", "CSV");
    assert.doesNotMatch((await sent).postData(), /now|auto/);
    assert.equal(csv.split("\n")[1].slice(0, 16), first.slice(0, 16).replace(" ", "T"));
  }));

test("after a job's Show, a download is that job's result", () =>
  onDemo(MARCH, async (page) => {
    await press(page, "Run as job");
    await page.locator("#groups [value=isp]").check();
    await see(page, "#status", "72 rows");
    await press(page, "Show");
    await see(page, "#status", "from job");
    const sent = page.waitForRequest("**/v1/jobs/*/result?format=csv");
    assert.equal(rowsIn(await downloaded(page, "#downloads", "CSV")), 24);
    await sent;
  }));

test("a file that would lack data is saved only if the user agrees", () =>
  onDemo({ ...MARCH, interval: { start: "2020-03-16", end: "2020-03-17" } }, async (page) => {
    await press(page, "Run as job");
    for (const buttons of ["#downloads", ".job"]) {
      const askForCsv = () => page.locator(buttons).getByRole("button", { name: "CSV" }).click();
      await askForCsv();
      await see(page, "dialog", "2020-03-17 00:00");
      assert.equal(rowsIn(await downloaded(page, "dialog", "Download anyway")), 24);
      await askForCsv();
      assert.match(await downloaded(page, "dialog", "Download XLSX"), /^PK/);
    }
    assert.equal((await requestOf(page)).strict, undefined);
  }));
