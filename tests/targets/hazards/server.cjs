// An HTTP server that checks its own work. Usage: node server.cjs PORT
const assert = require('assert');
const http = require('http');
const zlib = require('zlib');
const { Worker, isMainThread } = require('worker_threads');

function makeText() {
	const rows = Array.from({ length: 500 }, (_, id) => ({ id, square: id * id }));
	const text = JSON.stringify(rows);
	assert.strictEqual(JSON.parse(text).reduce((sum, row) => sum + row.square, 0), 41541750);
	return text;
}

function answer(request, response) {
	if (request.url === '/quit')
		process.exit(0);
	const text = makeText();
	zlib.gzip(text, (error, packed) => {
		assert.ifError(error);
		assert.strictEqual(zlib.gunzipSync(packed).toString(), text);
		response.end();
	});
}

if (isMainThread) {
	new Worker(__filename);
	http.createServer(answer).listen(Number(process.argv[2]), '127.0.0.1');
} else {
	setInterval(makeText, 5);
}
