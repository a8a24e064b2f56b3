from http.client import HTTPConnection
from urllib.parse import urlsplit

from audit_pipeline.cli.report_server import serving_report
from tests.support import saved


def test_the_report_is_served_and_nothing_else(new_study, tmp_path):
    def get(path="/", **headers):
        connection = HTTPConnection(urlsplit(address).netloc, timeout=60)
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as reply:
            found = reply.status, reply.read()
        connection.close()
        return found

    with serving_report(new_study.create()) as address:
        assert address.startswith("http://127.0.0.1:")
        assert get() == (404, b"This study has no report yet.")
        saved(new_study.report, b"<p>The report")
        assert get() == (200, b"<p>The report")
        assert get(Host="another.example")[0] == 400
        assert {get(path)[0] for path in ("/study.toml", "/../study.toml", "/%2e%2e/ledger.jsonl")} == {404}
        new_study.report.unlink()
        new_study.report.symlink_to(saved(tmp_path / "private", b"private"))
        assert get()[0] == 404
