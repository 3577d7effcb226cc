// Times the web page from each action to the frame that shows it. Usage: node THIS URL SPEEDSCOPE-FILE
import { showInSpeedscope } from "../system/export/readers.js";
import { withPage } from "../system/web/browser.js";

const [url, speedscopeFile] = process.argv.slice(2);
const ROUNDS = 9;

async function elapsed(action) {
	const start = performance.now();
	await action();
	return performance.now() - start;
}

/** Runs in the page. Gives the median and the longest time of each action, in milliseconds. */
async function timeActions(rounds) {
	const state = await import("/static/state.js");
	const canvas = document.querySelector(".flame canvas");
	const { left, top } = canvas.getBoundingClientRect();
	const point = (type, x, row) =>
		canvas.dispatchEvent(new PointerEvent(type, { clientX: left + x, clientY: top + 20 * row + 10 }));
	const actions = {
		hover: (round) => point("pointermove", 100 * round, 4),
		zoom: (round) => (round % 2 ? state.set({ zoom: "" }) : point("click", 20 + 50 * round, 5)),
		search: (round) => state.set({ zoom: "", search: `number_${round}` }),
		callers: (round) => state.set({ search: "", function: `function_number_${round}` }),
		invert: (round) => state.set({ invert: round % 2 ? "" : "1" }),
	};
	const results = {};
	for (const [name, action] of Object.entries(actions)) {
		const times = [];
		for (let round = 0; round < rounds; round++) {
			await new Promise(requestAnimationFrame);
			const start = performance.now();
			action(round);
			await new Promise(requestAnimationFrame);
			times.push(performance.now() - start);
		}
		times.sort((a, b) => a - b);
		results[name] = [times[rounds >> 1], times.at(-1)];
	}
	return results;
}

await withPage(async (page) => {
	const ours = await elapsed(async () => {
		await page.goto(url);
		await page.locator(".flame canvas[width]").waitFor();
	});
	await page.waitForLoadState("networkidle");
	for (const [name, [median, longest]] of Object.entries(await page.evaluate(timeActions, ROUNDS)))
		console.log(`${name}: median ${median.toFixed(0)} ms, longest ${longest.toFixed(0)} ms (a frame is 17 ms)`);
	const theirs = await elapsed(() => showInSpeedscope(page, speedscopeFile));
	console.log(`open, query included: ${ours.toFixed(0)} ms, ${(ours / theirs).toFixed(2)} times speedscope's`);
});
