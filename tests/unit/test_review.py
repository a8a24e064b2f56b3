"""The queue, the sample and the server, on a database whose labels are set here."""

import json
import socket
import threading
from collections import Counter
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

import duckdb
import polars as pl
import pytest
import uvicorn

from audit_pipeline.enrich import corrections
from audit_pipeline.errors import AuditError
from audit_pipeline.review.app import review_app
from audit_pipeline.review.queue import doubt_queue, lead_queue
from audit_pipeline.review.sample import allocate, open_sample, unlabelled_items
from audit_pipeline.review.session import Session
from audit_pipeline.skew.ad_audiences import AD_AUDIENCES
from audit_pipeline.skew.findings.tables import FINDINGS
from audit_pipeline.skew.per_ad import AD_SKEW
from audit_pipeline.storage.ledger import append_entry, read_ledger
from audit_pipeline.tables.enrich import AD_LABELS, CORRECTIONS
from audit_pipeline.tables.snapshots import AD_TARGETING, ADS


def labelled_ad(ad_id, text, label="other", **fields):
    ad = {
        "ad_id": str(ad_id),
        "text": text,
        "page_name": "Example Café",
        "is_synthetic": False,
        "library_url": f"https://www.facebook.com/ads/library/?id={ad_id}",
        "label": label,
        "model_label": label,
        "subclasses": [],
        "confidence": 0.9,
        "reason": "terms: telltale",
        "is_doubtful": False,
        "declared_categories": [],
        "model_id": "model-1",
        "is_main_country": True,
    } | fields
    return ad | {"text_sha256": corrections.text_sha256(text, ad.get("link_title"), ad.get("link_description"))}


def doubtful_ad(ad_id, text, probability, suggested="housing", **fields):
    doubt = {"is_doubtful": True, "audited_probability": probability, "suggested_label": suggested, "confidence": None}
    return labelled_ad(ad_id, text, "unclear", **doubt, **fields)


def with_ads(study, ads, leads=(), glosses=()):
    """Each lead is the ids of the ads that it waits for. Its id is F- and its rank."""
    findings = [
        {"finding_id": f"F-{rank}", "rank": rank, "kind": "age_targeted", "sentence": "Only the young saw it."}
        | {
            "ad_ids": ids,
            "unconfirmed_ad_ids": ids,
            "other_ids": [f"F-{rank}b"],
            "is_dismissed": False,
            "is_across_advertisers": False,
        }
        for rank, ids in enumerate(leads, 1)
    ]
    of_ads = (ADS, AD_LABELS, AD_TARGETING, AD_SKEW, AD_AUDIENCES)
    study.create().database.unlink(missing_ok=True)
    with duckdb.connect(study.database) as database:
        database.begin()
        for table, rows in (*((table, ads) for table in of_ads), (FINDINGS, findings), (CORRECTIONS, list(glosses))):
            database.from_arrow(pl.DataFrame(rows, schema=table.schema).to_arrow()).create(table.name)
        database.commit()
    return study


def recorded(study, columns="ad_id label"):
    return corrections.corrections_table(read_ledger(study)).select(columns.split()).rows()


def correct(study, item, label, sample_id=None):
    corrections.record_corrections(study, [item.corrected(label, (), sample_id)], "ana", "person")


def ids(items):
    return [item.ad_id for item in items]


@pytest.fixture
def mixed(new_study):
    ads = [
        labelled_ad(1, "Sure job", "employment", confidence=0.99),
        labelled_ad(2, "Likely loan", "credit", confidence=0.7, declared_categories=["credit"]),
        doubtful_ad(3, "Far from the line", 0.2, "other"),
        doubtful_ad(4, "No probability", None),
        doubtful_ad(5, "Near the line", 0.55),
        doubtful_ad(6, "Near the line", 0.55),
        labelled_ad(7, "Pizza", confidence=0.6),
        labelled_ad(8, None, "unclear", is_doubtful=True),
        labelled_ad(9, "Flat", "housing", confidence=0.8),
    ]
    return with_ads(new_study, ads)


@pytest.fixture
def large(new_study):
    labels = ["other"] * 200 + ["housing"] * 40 + ["unclear"] * 10 + ["credit"] * 2
    ads = [labelled_ad(n, f"Text {n}", label) for n, label in enumerate(labels)]
    return with_ads(new_study, [*ads, labelled_ad(999, None, "unclear")])


def test_doubtful_texts_come_first_and_once(mixed):
    queue = doubt_queue(mixed)
    assert [(item.ad_id, item.ads) for item in queue] == [("5", 2), ("3", 1), ("4", 1), ("2", 1), ("9", 1), ("1", 1)]


@pytest.mark.parametrize(
    ("label", "expected"), [("housing", ["5", "4", "9"]), ("other", ["3", "7"]), ("political", [])]
)
def test_one_class_includes_the_doubtful_ads_suggested_for_it(mixed, label, expected):
    assert ids(doubt_queue(mixed, label)) == expected


def test_a_corrected_text_leaves_the_queue_before_any_rebuild(mixed):
    correct(mixed, doubt_queue(mixed)[0], "housing")
    assert ids(doubt_queue(mixed)) == ["3", "4", "2", "9", "1"]


@pytest.mark.parametrize(
    ("size", "expected"), [(3, (1, 1, 1)), (11, (2, 4, 5)), (50, (2, 10, 38)), (999, (2, 10, 100))]
)
def test_strata_share_the_sample_equally(size, expected):
    assert allocate(size, {"c": 100, "a": 2, "b": 10}) == dict(zip("abc", expected, strict=True))


def test_the_draw_is_stratified_shuffled_and_recorded(large):
    sample = open_sample(large, 20, 7)
    assert read_ledger(large) == [sample]
    assert (sample["kind"], sample["seed"], sample["model_id"]) == ("sample", 7, "model-1")
    assert sample["strata"] == {
        "credit": {"population": 2, "drawn": 2},
        "housing": {"population": 40, "drawn": 6},
        "other": {"population": 200, "drawn": 6},
        "unclear": {"population": 10, "drawn": 6},
    }
    strata = [item["stratum"] for item in sample["items"]]
    assert Counter(strata) == {"credit": 2, "housing": 6, "other": 6, "unclear": 6}
    assert sum(strata[n] != strata[n + 1] for n in range(19)) > 8
    assert ids(unlabelled_items(large, sample)) == [item["ad_id"] for item in sample["items"]]


def test_the_seed_fixes_the_draw(large):
    first = open_sample(large, 20, 7)
    large.ledger.unlink()
    assert open_sample(large, 20, 7)["items"] == first["items"] != open_sample(large, 20, 8)["items"]


def test_a_sample_resumes_and_counts_only_its_own_labels(large):
    sample = open_sample(large, 20, 0)
    items = unlabelled_items(large, sample)
    correct(large, items[0], "other", sample["sample_id"])
    correct(large, items[1], "other")
    assert open_sample(large, 20, 0) == sample
    assert unlabelled_items(large, sample) == items[1:]


def test_a_sample_whose_ads_have_all_left_is_drawn_again(large):
    open_sample(large, 20, 0)
    with_ads(large, [labelled_ad(1, "New"), labelled_ad(2, "New")])
    sample = open_sample(large, 20, 0)
    assert sample["strata"] == {"other": {"population": 2, "drawn": 2}}
    assert [(item.text, item.ads) for item in unlabelled_items(large, sample)] == [("New", 2)]


def test_the_ads_behind_leads_come_by_rank_until_a_person_has_checked_them(new_study):
    study = with_ads(
        new_study, [labelled_ad(n, f"Job {n}", "employment") for n in range(1, 5)], [["3"], ["1", "3", "4"]]
    )
    first, second, _ = lead_queue(study)
    assert ids(lead_queue(study)) == ["3", "1", "4"]
    correct(study, first, "employment")
    corrections.record_corrections(study, [second.corrected("employment", (), None)], "ana", "imported")
    assert ids(lead_queue(study)) == ["1", "4"]


def test_a_text_is_selected_if_only_a_selected_label_put_it_in_the_queue(new_study):
    own = labelled_ad(1, "Found by the model", "employment", unselected_label="employment")
    sought = labelled_ad(2, "Found for its audience", "employment", unselected_label="other")
    doubtful = doubtful_ad(3, "Doubted by the model", 0.5, unselected_label="unclear")
    queue = doubt_queue(with_ads(new_study, [own, sought, doubtful]))
    assert {item.ad_id: item.selection for item in queue} == {"1": None, "2": "earlier_selection", "3": None}


def test_only_texts_that_were_trained_on_are_kept_out_of_a_sample(mixed):
    learnt, merely_corrected, *_ = doubt_queue(mixed)
    correct(mixed, learnt, "housing")
    append_entry(mixed, "retraining", {})
    correct(mixed, merely_corrected, "other")
    assert sorted(item["ad_id"] for item in open_sample(mixed, 100, 0)["items"]) == ["1", "2", "3", "4", "7", "9"]


def test_a_sample_must_reach_every_class(large):
    with pytest.raises(AuditError, match="--sample 4 or more"):
        open_sample(large, 3, 0)
    assert read_ledger(large) == []


@contextmanager
def hosting(app_for_port):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        server = uvicorn.Server(uvicorn.Config(app_for_port(port), log_config=None, lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def page_client(session):
    """Yields a function that sends what the page would, but for the headers given. None leaves one out."""
    with hosting(lambda port: review_app(session, port, lambda: None)) as address:
        usual = {"origin": address, "content-type": "application/json"}

        def send(path, body=None, headers=()):
            sent = {name: value for name, value in (usual | dict(headers)).items() if value is not None}
            with closing(HTTPConnection(address.removeprefix("http://"), timeout=60)) as connection:
                connection.request("POST" if body else "GET", path, body, sent)
                reply = connection.getresponse()
                return SimpleNamespace(status=reply.status, headers=reply.headers, text=reply.read().decode())

        usual["x-review-secret"] = send("/").text.split('name="review-secret" content="')[1].split('"')[0]
        yield send


@pytest.fixture
def send(mixed):
    with page_client(Session(mixed, doubt_queue(mixed), "ana", "Queue")) as send:
        yield send


def test_relabelling_appends_and_repeating_does_not(mixed, send):
    for answer in ({"label": "other"}, *[{"label": "housing", "subclasses": ["sale", "rent"]}] * 2):
        assert json.loads(send("/api/items/0", json.dumps(answer)).text)["labelled"] == 1
    assert recorded(mixed, "ad_id label subclasses reviewer is_current") == [
        ("5", "other", [], "ana", False),
        ("5", "housing", ["rent", "sale"], "ana", True),
    ]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.example:3001", "origin": "http://rebound.example:3001"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": None}, 403),
        ({"x-review-secret": "guess"}, 403),
        ({"x-review-secret": None}, 403),
        ({"content-type": "text/plain"}, 415),
    ],
)
def test_only_the_page_may_write(mixed, send, headers, status):
    for path in ("items/0", "finish", "open", "dismiss", "undo-dismissal"):
        assert send(f"/api/{path}", '{"label": "other"}', headers).status == status
    assert recorded(mixed) == []


@pytest.mark.parametrize(
    ("place", "body", "status"),
    [
        (0, '{"label": "jobs"}', 400),
        (0, '{"label": "credit", "subclasses": ["rent"]}', 400),
        (0, '{"label": 1}', 400),
        (0, b'{"label": "\xff"}', 400),
        (0, '{"label": "other"}' + " " * 5000, 413),
        (0, [b'{"label": "other"}'], 411),
        (6, '{"label": "other"}', 404),
    ],
    ids=["label", "subclass", "type", "encoding", "size", "chunked", "item"],
)
def test_a_bad_answer_records_nothing(mixed, send, place, body, status):
    assert send(f"/api/items/{place}", body).status == status
    assert recorded(mixed) == []


def test_another_site_can_neither_read_nor_frame_the_page(send):
    assert send("/", headers={"host": "rebound.example:3001"}).status == 403
    assert send("/api/items/0", headers={"x-review-secret": ""}).status == 403
    policy = send("/").headers["content-security-policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)


def test_nothing_of_the_models_view_reaches_the_browser_in_a_sample(mixed):
    sample = open_sample(mixed, 100, 0)
    items = unlabelled_items(mixed, sample)
    with page_client(Session(mixed, items, "ana", "Blind sample", sample["sample_id"])) as send:
        sent = "".join(send(f"/api/items/{place}").text for place in range(len(items)))
        sent += send("/api/search?words=loan").text
        send("/api/items/0", '{"label": "other"}')
    assert "Likely loan" in sent
    for hint in ("housing", "credit", "unclear", "telltale", "0.7", "stratum", "facebook"):
        assert hint not in sent
    assert recorded(mixed, "ad_id sample_id") == [(items[0].ad_id, sample["sample_id"])]
