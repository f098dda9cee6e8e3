// The JSON editor: Undo, and the place of a fault.

import assert from "node:assert/strict";
import { test } from "node:test";
import { findFault } from "../../../playground/request/syntax.js";
import { answered } from "../harness.js";
import { choose, MARCH, onDemo, press, requestOf, see, textsOf } from "./steps.js";

test("Ctrl+Z in the editor brings back the earlier request, whoever changed it", () =>
  onDemo(null, async (page) => {
    await answered(page);
    const editor = page.locator("#json");
    const first = await editor.inputValue();
    const pasted = JSON.stringify(MARCH);
    await page.evaluate((text) => navigator.clipboard.writeText(text), pasted);
    await editor.press("Control+a");
    await editor.press("Control+v");
    await page.locator("#totals").check();

    await editor.press("Control+z");
    assert.equal(await editor.inputValue(), pasted);
    assert.equal(await page.locator("#totals").isChecked(), false);
    await editor.press("Control+z");
    assert.equal(await editor.inputValue(), first);
    await editor.press("Control+Shift+z");
    await editor.press("Control+y");
    assert.equal((await requestOf(page)).totals, true);
    await see(page, "tfoot", "Overall");
  }));

test("a burst of keys is one step", () =>
  onDemo(MARCH, async (page) => {
    const editor = page.locator("#json");
    const before = await editor.inputValue();
    await editor.press("Control+Home");
    await editor.press("End");
    await page.keyboard.type('"limit":3,');
    await see(page, "#status", "3 rows");
    await page.goBack();
    assert.equal(await editor.inputValue(), before);
  }));

test("a missing comma in long JSON is marked, numbered and in view", () =>
  onDemo(MARCH, async (page) => {
    const values = Array.from({ length: 120 }, (_, index) => `值${index}`);
    const whole = JSON.stringify({ ...MARCH, where: { operator: "in", name: "isp", values } }, null, 2);
    const broken = whole.replace('"值69",', '"值69"');
    await page.locator("#json").fill(broken);
    const line = broken.split("\n").findIndex((text) => text.includes("值70")) + 1;
    await see(page, "#request", `Line ${line}: expected a comma or ]`);
    assert.deepEqual(await textsOf(page, ".editor mark"), ['"值70"']);

    await press(page, "Run");
    await press(page, "Go to the place");
    assert.equal(await page.locator("#json").evaluate((editor) => editor.selectionStart), broken.indexOf('"值70"'));
    const { y } = await page.locator(".editor mark").boundingBox();
    assert.ok(y > 0 && y < page.viewportSize().height, `the mark is at ${y}`);
  }));

test("the editor finds a fault in just the texts that are not JSON", () => {
  const whole = '{ "a": [1, -2.5e3, true, null, {}, []], "b\\"": { "c": "d\\n" } }';
  const isJson = (text) => {
    try {
      JSON.parse(text);
      return true;
    } catch {
      return false;
    }
  };
  for (let at = 0; at <= whole.length; at++) {
    for (const inserted of ["", ...',:"{}[]0x\\\n']) {
      for (const removed of [0, 1]) {
        const text = whole.slice(0, at) + inserted + whole.slice(at + removed);
        assert.equal(findFault(text) === undefined, isJson(text), text);
      }
    }
  }
});

test("no key of the wrong shape breaks the page", () =>
  onDemo(MARCH, async (page) => {
    await answered(page);
    await page.getByLabel("Run on change").uncheck();
    const keys = "type topic interval granularity timezone metrics groups top where having orders compare window limit";
    const shapes = [
      null,
      7,
      "x",
      [],
      [null, [1], {}],
      { operator: "and", filters: [7, { operator: "not" }, { operator: "in" }] },
    ];
    for (const shape of shapes) {
      const wrong = Object.fromEntries(keys.split(" ").map((key) => [key, shape]));
      await page.locator("#json").fill(JSON.stringify(wrong));
      await page.locator("#json").fill(JSON.stringify({ ...wrong, type: "query", topic: "cdn" }));
      await page.locator("#totals").check();
      await choose(page, "#topic", "video · 視頻播放質量");
      await page.locator("#metrics [value=first_frame_rate]:checked").waitFor();
    }
  }));
