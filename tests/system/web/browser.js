// A headless Chromium whose pages may not log errors, open dialogs or leave their own origin.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const TIMEOUT_MS = Number(process.env.BROWSER_TIMEOUT_MS ?? 90_000);
// Chromium fetches a page's icon late. If the page has been left for about:blank by then, it blocks its own request.
const LATE_ICON = /\/icon\.svg' from origin 'null' has been blocked|net::ERR_FAILED \S+\/icon\.svg$/;

export function run(program, ...args) {
	return execFileSync(program, args, { encoding: "utf8", maxBuffer: 1 << 28, stdio: "pipe" });
}

/** The rows of a query, from the stock shell. */
export function sql(query) {
	return JSON.parse(run("sqlite3", "-readonly", "-json", process.env.PROFD_DB, query) || "[]");
}

/** Retries a check until it stops throwing. */
export async function eventually(check) {
	for (const deadline = Date.now() + TIMEOUT_MS; ; await new Promise((resolve) => setTimeout(resolve, 50))) {
		try {
			return await check();
		} catch (error) {
			if (Date.now() > deadline) throw error;
		}
	}
}

/** Calls use(page, problems), then fails if any problems are left. */
export async function withPage(use, options = {}) {
	const executablePath = run("sh", "-c", "command -v chromium").trim();
	const browser = await chromium.launch({
		executablePath,
		args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
		timeout: TIMEOUT_MS,
	});
	try {
		const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, ...options });
		page.setDefaultTimeout(TIMEOUT_MS);
		const problems = [];
		page.on("console", (message) => {
			const text = `${message.text()} ${message.location().url}`;
			if (message.type() === "error" && !LATE_ICON.test(text)) problems.push(text);
		});
		page.on("pageerror", (error) => problems.push(error.stack));
		page.on("dialog", (dialog) => problems.push(`a dialog opened: ${dialog.message()}`) && dialog.dismiss());
		// Intercepting requests would make each one cost several times as much, so the resolver keeps them in instead.
		page.on("request", (request) => {
			const { protocol, hostname } = new URL(request.url());
			if (protocol.startsWith("http") && hostname !== "127.0.0.1")
				problems.push(`a request for ${request.url()}`);
		});
		try {
			await use(page, problems);
		} finally {
			for (const problem of problems) console.error("in the browser:", problem);
		}
		assert.deepEqual(problems, []);
	} finally {
		await browser.close();
	}
}
