// Walks from a service's timeline to the cause of a spike and of a slower revision. Usage: node THIS URL
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { eventually, sql, withPage } from "./browser.js";
import { Page, ask } from "./page.js";

const url = process.argv[2];
const OURS = "service = 'live-shop' AND kind = 'cpu'";

async function findSpike(page, user) {
	await page.goto(url);
	await user.choose("service", "live-shop");
	await user.expectSamples(OURS);
	assert.equal(await page.locator(".chart .revision").count(), 2);
	assert.equal(await page.locator(".chart path.marker").count(), 1);
	assert.ok((await page.locator(".chart .gap").count()) > 0, "no gap is drawn");

	const [spike] = sql(
		`SELECT min(time) AS since, max(time) AS until FROM samples WHERE ${OURS} AND leaf = 'compress'`,
	);
	const { steps } = await ask(url, "timeline", { service: "live-shop" });
	await user.drag(steps, spike.since, spike.until);
	const [from, to] = [Number(await user.state("from")), Number(await user.state("to"))];
	const step = steps[0].until - steps[0].since + 0.05;
	assert.ok(Math.abs(from - spike.since) <= step && Math.abs(to - spike.until) <= step, `${from} to ${to}`);
	const range = `${OURS} AND time < ${to} AND (time >= ${from} OR time + seconds > ${from})`;
	await user.expectSamples(range);
	await user.choose("thread", "worker");
	await user.expectSamples(`${range} AND thread = 'worker'`);
	await user.expectNames("Functions", ["compress"], 1);
	await user.choose("thread", "");
	await user.choose("label", "route=/cart");
	await user.expectSamples(`${range} AND labels ->> 'route' = '/cart'`);
	await user.choose("label", "");
	await page.getByRole("button", { name: "Clear" }).click();
	await user.expectSamples(OURS);
}

async function explore(page, user) {
	await user.pointAtFrame("handle");
	await page.mouse.down();
	await page.mouse.up();
	await user.expectNames("Callers", ["main"]);
	await user.expectNames("Callees", ["parse_number", "render"]);
	await page.getByLabel("Search functions").fill("^(render|compress)$");
	await page.getByRole("button", { name: "Function", exact: true }).click();
	await user.expectNames("Functions", ["compress", "render"]);

	await page.reload();
	await user.expectNames("Functions", ["compress", "render"]);
	await user.expectNames("Callers", ["main"]);
	await page.getByRole("button", { name: "Reset zoom" }).click();
	await page.getByRole("button", { name: "Invert" }).click();
	await eventually(async () => assert.equal(await user.pointAtRow(1), "parse_number"));
	await page.goBack();
	await eventually(async () => assert.equal(await user.pointAtRow(1), "_start"));
	await page.getByLabel("Search functions").fill("");

	const download = page.waitForEvent("download");
	await page.getByLabel("Export").selectOption("folded");
	assert.match(readFileSync(await (await download).path(), "utf8"), /;main;handle;render \d+$/m);
}

async function compare(user) {
	await user.tab("Compare");
	await user.choose("thread", "shop");
	await user.expectText(".explorer .summary", /→/);
	const row = (await user.rows("Functions")).find(([name]) => name === "parse_number");
	assert.match(row[4], /^\+.*\/s (\+\d|new)/, row.join("|"));
}

await withPage(async (page) => {
	const user = new Page(page);
	await findSpike(page, user);
	await explore(page, user);
	await user.tab("Stalls");
	await user.expectNames("stalls", ["rotate logs"], 1);
	await eventually(async () => assert.ok((await user.rows("Functions")).some(([name]) => name === "compress")));
	await compare(user);
	await user.tab("SQL");
	await user.expectNames("Result", ["parse_number"], 1);
});
