// Takes the picture in the docs: node scripts/playground/screenshot.js

import { tmpdir } from "node:os";
import { launch, linkTo, ranked, runLinked, serve, visit } from "./harness.js";

const request = {
  type: "query",
  topic: "cdn",
  interval: { start: "now-7d", end: "now", snap: true },
  granularity: "1h",
  metrics: ["requests", "error_rate"],
  groups: ["isp"],
  where: { operator: "in", name: "province", values: ["廣東", "上海"] },
};

const demo = await serve("demo", tmpdir());
const browser = await launch();
try {
  await visit(browser, linkTo(demo.url, request), async (page) => {
    await runLinked(page);
    await ranked(page);
    await page.locator("#show-plan").click();
    await page.locator(".u-over").first().hover();
    await page.screenshot({ path: "docs/playground.png" });
  });
} finally {
  await Promise.all([browser.close(), demo.stop()]);
}
