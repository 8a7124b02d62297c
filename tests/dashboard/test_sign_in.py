"""Signing in behind a TLS proxy."""

import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

import stepwell
from tests.dashboard.installed import program
from tests.programs import eventually
from tests.remote.stores import TOKENS
from tests.servers import serve

NGINX = """daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .;
  server {
    listen 127.0.0.1:%d ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location /runs/ {
      proxy_pass %s/;
      proxy_set_header Host $http_host;
      proxy_set_header X-Forwarded-Proto $scheme;
    }
  }
}"""
CERTIFICATE = """req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1
    -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem"""


@contextmanager
def tls_proxy(server):
    """Yield the address at which nginx passes requests on, below a path."""
    nginx = program("nginx", "/usr/sbin/nginx")
    subprocess.run([program("openssl"), *CERTIFICATE.split()], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    Path("nginx.conf").write_text(NGINX % (port, server.url.rstrip("/")))
    with subprocess.Popen([nginx, "-p", os.getcwd(), "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            eventually(Path("nginx.pid").exists)  # written once it listens
            yield f"https://127.0.0.1:{port}/runs/"
        finally:
            proxy.terminate()


def test_a_viewer_signs_in_behind_a_tls_proxy_and_reads_output(browser, tmp_path):
    with (
        serve(tmp_path / "served", tokens=TOKENS) as server,
        tls_proxy(server) as base,
        browser.new_context(ignore_https_errors=True) as context,
    ):
        with stepwell.init("p", server_url=f"{server.url}?write_token={TOKENS.write}"):
            print("said from afar")
        page = context.new_page()
        page.goto(f"{base}#/logs?project=p")
        page.get_by_label("Token").fill("wrong")
        page.get_by_role("button").click()
        expect(page.locator("form")).to_contain_text("not this server's")
        page.get_by_label("Token").fill(f"{TOKENS.write} ")
        page.get_by_role("button").click()
        expect(page.get_by_role("log")).to_contain_text("said from afar")
        assert page.url == f"{base}#/logs?project=p"
        [cookie] = context.cookies()
        assert (cookie["value"], cookie["secure"], cookie["httpOnly"]) == (TOKENS.read, True, True)
