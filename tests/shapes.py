"""API records, written as each other tool would save them. Each of SHAPES gives the files by name."""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, date, datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tests.records import as_array, as_csv, as_lines, as_page


def header_of(rows):
    return list(dict.fromkeys(name for row in rows for name in row))


def table(rows, delimiter=",", missing=""):
    out = io.StringIO()
    writer = csv.DictWriter(out, header_of(rows), missing, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().encode()


def workbook(*sheets):
    """After a sheet of notes, and each below a title."""
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Data {number}")
        header = header_of(rows)
        for values in (["Ads"], [], header, *([row.get(name) for name in header] for row in rows)):
            sheet.append([repr(value) if isinstance(value, list | dict) else value for value in values])
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def parquet(rows):
    out = pa.BufferOutputStream()
    pq.write_table(
        pa.table({name: [row.get(name) for row in rows] for name in header_of(rows)}), out, compression="zstd"
    )
    return out.getvalue().to_pybytes()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return out.getvalue()


def flat(ad, id_name="ad_id", ends=("min", "max")):
    return {
        id_name: ad["id"],
        **{name: ad[name] for name in ("page_id", "page_name", "ad_delivery_start_time", "ad_delivery_stop_time")},
        "ad_creative_body": ad["ad_creative_bodies"][0],
        "publisher_platforms": ",".join(ad["publisher_platforms"]),
        **{f"impressions_{end}": bound for end, bound in zip(ends, ad["impressions"].values(), strict=True)},
    }


def long(ads, field="demographic_distribution", id_name="ad_id"):
    return [{id_name: ad["id"], **row} for ad in ads for row in ad[field]]


def three_tables(ads):
    return [flat(ad) for ad in ads], long(ads), long(ads, "delivery_by_region")


def three_csv(ads):
    return dict(zip(("ads.csv", "demos.csv", "regions.csv"), map(table, three_tables(ads)), strict=True))


def radlibrary(ads):
    by_age = sorted(long(ads, id_name="adlib_id"), key=lambda row: row["age"])
    return {
        "a.csv": table([flat(ad, "adlib_id", ("lower", "upper")) | {"ad_creative_link_title": "NA"} for ad in ads]),
        "d.csv": table(by_age),
        "r.csv": table(long(ads, "delivery_by_region", "adlib_id")),
    }


def wide(ads, joint="_", spell=str):
    return [
        flat(ad, "id")
        | {"delivery_by_region": ad["delivery_by_region"]}
        | {f"{row['gender']}{joint}{row['age']}": spell(row["percentage"]) for row in ad["demographic_distribution"]}
        for ad in ads
    ]


def kingsley(ads):
    return [
        {
            "archiveID": ad["id"],
            "text": ad["ad_creative_bodies"][0],
            **{name: ad[name] for name in ("page_id", "page_name", "ad_delivery_start_time", "ad_delivery_stop_time")},
            **{name: ad[name] for name in ("impressions", "publisher_platforms")},
            "region_distribution": ad["delivery_by_region"],
            "age": row["age"],
            "gender": row["gender"],
            "percentage_demographic": row["percentage"],
            "predicted_label": "credit",
            "max_percentage": 1,
        }
        for ad in ads
        for row in ad["demographic_distribution"]
    ]


def mongo(ad):
    milliseconds = int(datetime.fromisoformat(ad["ad_delivery_stop_time"]).replace(tzinfo=UTC).timestamp() * 1000)
    return ad | {
        "_id": {"$oid": "123456789012345678901234"},
        "id": {"$numberLong": ad["id"]},
        "ad_delivery_start_time": {"$date": f"{ad['ad_delivery_start_time']}T00:00:00Z"},
        "ad_delivery_stop_time": {"$date": {"$numberLong": str(milliseconds)}},
    }


def scraped(ad):
    """The website gives no regions, and its audience only as the EU's counts."""
    start, stop = (datetime.fromisoformat(f"{ad[f'ad_delivery_{end}_time']}T00:00Z") for end in ("start", "stop"))
    return {
        "ad_archive_id": ad["id"],
        "ad_id": None,
        "page_id": ad["page_id"],
        "is_active": False,
        "start_date": int(start.timestamp()),
        "end_date": int(stop.timestamp()),
        "publisher_platform": [name.upper() for name in ad["publisher_platforms"]],
        "impressions_with_index": {"impressions_text": "-".join(ad["impressions"].values())},
        "snapshot": {
            "page_name": ad["page_name"],
            "body": {"text": "{{product.brand}}"},
            "cards": [{"body": body} for body in ad["ad_creative_bodies"]],
        },
        "aaa_info": {"age_country_gender_reach_breakdown": ad.get("age_country_gender_reach_breakdown")},
    }


def by_path(value, path=""):
    if not isinstance(value, dict | list):
        return {path[1:]: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, item in items for name, leaf in by_path(item, f"{path}/{key}").items()}


def with_dates(ad):
    return ad | {name: date.fromisoformat(ad[name]) for name in ("ad_delivery_start_time", "ad_delivery_stop_time")}


def decimal_comma(share):
    return share.replace(".", ",")


SHAPES = {
    "api_page": lambda ads: {"a": as_page(ads)},
    "json_array": lambda ads: {"a": as_array(ads)},
    "json_lines": lambda ads: {"a": as_lines(ads)},
    "website": lambda ads: {"a": as_csv(ads)},
    "three_csv": three_csv,
    "radlibrary": radlibrary,
    "pandas": lambda ads: {"a": pd.DataFrame(ads).to_csv(lineterminator="\r\n").encode()},
    "wide": lambda ads: {"a": table(wide(ads), missing="NA")},
    "wide_european": lambda ads: {"a": table(wide(ads, "-", decimal_comma), ";").decode().encode("utf-16")},
    "wide_json": lambda ads: {"a": json.dumps(wide(ads)).encode()},
    "kingsley": lambda ads: {"a": table(kingsley(ads))},
    "workbook": lambda ads: {"a": workbook([with_dates(ad) for ad in ads])},
    "three_sheets": lambda ads: {"a": workbook(*three_tables([with_dates(ad) for ad in ads]))},
    "mongo": lambda ads: {"a": as_lines(map(mongo, ads))},
    "parquet": lambda ads: {"a": parquet([with_dates(ad) for ad in ads])},
    "long_parquet": lambda ads: {"a": parquet(kingsley(ads))},
    "zip": lambda ads: {"a": zipped(three_csv(ads))},
    "gzip": lambda ads: {"a": gzip.compress(as_lines(ads))},
    "gzip_in_zip": lambda ads: {"a": zipped({"x/a.gz": gzip.compress(parquet(ads))})},
}
