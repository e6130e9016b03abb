"""The catalogue's pages."""

from http.server import HTTPServer, SimpleHTTPRequestHandler

LISTEN_PORT = 8614

if __name__ == "__main__":
    HTTPServer(("127.0.0.1", LISTEN_PORT), SimpleHTTPRequestHandler).serve_forever()
