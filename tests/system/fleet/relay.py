"""Relays HTTP between two loopback ports, and leaves each insert of buckets unanswered once the server has taken it."""
import http.server
import pathlib
import sys
import urllib.request


class Relay(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {key: value for key, value in self.headers.items() if key.startswith("Content-")}
        request = urllib.request.Request(f"http://127.0.0.1:{sys.argv[2]}{self.path}", body, headers)
        answer = urllib.request.urlopen(request).read()
        if "profd.bucket" in self.path and pathlib.Path("withhold").exists():
            pathlib.Path("withheld").touch()
            self.rfile.read(1)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Relay)
print("ready", flush=True)
server.serve_forever()
