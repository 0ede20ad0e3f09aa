"""A server on loopback that stands in for GitHub's raw files."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GUM = "/amir-zeldes/gum/72ce5ac14978a324c2fd18d49484e65292cbe316"
FOLDS = "/dbamman/lrec2020-coref/e30de53743d36d1ea2c9e7292c69477fa332713c"
FOLDERS = {
    "gum": f"{GUM}/dep",
    "ontogum": f"{GUM}/coref/ontogum/conllu",
    "litbank": "/dbamman/litbank/3e50db0ffc033d7ccbb94f4d88f6b99210328ed8/coref/conll",
    "openboek": "/andreasvc/openboek/23f79692e336e073792cdf870341643c71335f4c/coref",
}


def upstream(corpora, name):
    """A corpus's files by address, laid out as its repository has them."""
    paths = (corpora / name).rglob("*.conll*")
    files = {f"{FOLDERS[name]}/{path.name}": path.read_bytes() for path in paths}
    files[f"{GUM}/LICENSE.txt"] = (corpora / "gum/LICENSE.txt").read_bytes()
    for line in reversed((corpora / "litbank/folds.tsv").read_text().splitlines()[1:]):
        document, *folds = line.split()
        for split, fold in zip(("test", "dev"), folds, strict=True):
            address = f"{FOLDS}/data/litbank_tenfold_splits/{fold}/{split}.ids"
            files[address] = files.get(address, b"") + f"{document}.tsv\n".encode()
    return files


@contextmanager
def serving(files, cut=(), busy=()):
    """Yields the server's address. Paths in `cut` are truncated once; in `busy`, get one 503."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path not in files:
                self.send_error(404)
                return
            if self.path in busy:
                busy.remove(self.path)
                self.send_error(503)
                return
            data = files[self.path]
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            if self.path in cut:
                cut.remove(self.path)
                data = data[: len(data) // 2]
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
