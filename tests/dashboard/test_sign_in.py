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
from tests.servers import call, serve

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
    location /bare/ { proxy_pass %s/; proxy_http_version 1.0; }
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
    Path("nginx.conf").write_text(NGINX % (port, *[server.url.rstrip("/")] * 2))
    with subprocess.Popen([nginx, "-p", os.getcwd(), "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            eventually(Path("nginx.pid").exists)  # written once it listens
            yield f"https://127.0.0.1:{port}/runs/"
        finally:
            proxy.terminate()


def test_an_editor_signs_in_behind_a_tls_proxy_to_read_and_edit(browser, tmp_path):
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
        page.goto(f"{base}#/runs?project=p")
        page.reload()
        page.get_by_role("button", name="Hide").click()
        expect(page.get_by_text("Hid 1 run.")).to_be_visible()


def test_whoever_comes_through_the_owners_proxy_is_not_the_owner(browser, folder):
    stepwell.init("p", "a").finish()
    deletion = {"name": "delete", "args": {"runs": ["a"]}}
    with (
        serve(folder) as server,
        tls_proxy(server) as base,
        browser.new_context(ignore_https_errors=True) as context,
    ):
        for place in (base, base.replace("/runs/", "/bare/")):
            for reply in (
                context.request.get(f"{place}data/projects"),
                context.request.post(f"{place}data/edit?project=p", data=deletion),
            ):
                assert (reply.status, "--require-tokens" in reply.text()) == (403, True)
        for header in ("Forwarded", "Via", "X-Forwarded-For", "X-Real-IP", "CF-Connecting-IP"):
            assert call(server, "/data/projects", headers={header: "127.0.0.1"}).status == 403
        assert call(server, "/data/projects").json() == ["p"]
    assert len(stepwell.Project("p").runs()) == 1
