"""The report's Vega-Lite charts, drawn to SVG when it is built, so that they show without a script and in print.

They are plain specifications: Altair's import and validation would cost every build a second.
"""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from audit_pipeline.publish.report.names import GENDER_NAMES
from audit_pipeline.publish.report.scales import scale_for
from audit_pipeline.tables.age_bands import in_order
from audit_pipeline.tables.common import AGES, GENDERS

GENDER_COLOURS = {"female": "#D55E00", "male": "#0072B2", "unknown": "#8c8c8c"}
BINS = 40

Spec = dict[str, Any]

_VISIBLE_SHARE = 0.0005
_WIDTH, _HEIGHT = 285, 150
_OURS, _OURS_TEXT, _CONTROL, _CONTROL_TEXT = GENDER_COLOURS["female"], "#b84a00", "#c9ccd1", "#555"
_CONFIG = {
    "aria": False,
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "view": {"stroke": None},
    "text": {"fontSize": 12},
    "axis": {"labelFontSize": 11.5, "labelColor": "#555", "titleFontSize": 11.5, "titleColor": "#555"},
    "axisX": {"grid": False, "domainColor": "#555", "tickColor": "#555", "titleFontWeight": "normal", "labelAngle": 0},
    "axisY": {"gridColor": "#eceae6", "domain": False, "ticks": False, "labelPadding": 4, "tickCount": 4},
}


def gender_age_chart(cells: list[dict[str, Any]], largest: float) -> str:
    """Bars of mean share by age and gender. `largest` gives every class the same scale."""
    values = [
        {name: cell[name] for name in ("age", "gender", "share")} for cell in cells if cell["share"] >= _VISIBLE_SHARE
    ]
    bands = in_order(cell["age"] for cell in cells)
    ages = [age for age in bands if age not in (AGES[0], AGES[-1]) or any(cell["age"] == age for cell in values)]
    colours = {"domain": list(GENDER_COLOURS), "range": list(GENDER_COLOURS.values())}
    bars = _layer(
        values,
        {"type": "bar"},
        x={
            "field": "age",
            "title": "Age",
            "scale": {"domain": ages},
            "axis": {"ticks": False, "labelPadding": 5, "labelExpr": "datum.value == 'unknown' ? '?' : datum.value"},
        },
        xOffset={"field": "gender", "scale": {"domain": list(GENDERS)}},
        y=_share("share", scale={"domain": [0, largest], "nice": True}),
        color={"field": "gender", "scale": colours, "legend": None},
    )
    names = [
        {"text": GENDER_NAMES[gender], "x": x, "colour": colour}
        for gender, x, colour in zip(GENDERS, (0, 56, 92), (_OURS_TEXT, GENDER_COLOURS["male"], "#666"), strict=True)
    ]
    return _draw(bars, _names_above(names))


def distribution_chart(name: str, ads: Sequence[int], control: Sequence[int]) -> str:
    """How many ads, and how many ordinary ads, fall in each of `BINS` bands of women's share."""

    def histogram(counts: Sequence[int], mark: Spec) -> Spec:
        values = [{"at": band / BINS, "part": count / sum(counts)} for band, count in enumerate([*counts, counts[-1]])]
        x = _share("at", title="Women’s share of the ad’s audience", scale={"domain": [0, 1]})
        x["axis"]["values"] = [0, 0.25, 0.5, 0.75, 1]
        return _layer(values, {"type": "area", "interpolate": "step-after", **mark}, x=x, y=_share("part"))

    names = [{"text": name, "x": 0, "colour": _OURS_TEXT}]
    layers = [histogram(ads, {"color": _OURS, "fillOpacity": 0.3, "stroke": _OURS, "strokeWidth": 1.5})]
    if any(control):
        names.append({"text": "Ordinary ads (grey)", "x": 115, "colour": _CONTROL_TEXT})
        layers.insert(0, histogram(control, {"color": _CONTROL}))
    return _draw(*layers, _names_above(names))


def trend_chart(name: str, periods: Sequence[Mapping[str, Any]], events: Mapping[int, datetime]) -> str:
    """Women's share by period, with its intervals, beside the control's. Each event is a numbered line."""
    columns = ("share", "share_low", "share_high", "control_share", "is_descriptive")
    values = [{"at": f"{row['period_start']:%Y-%m-%d}", **{c: row[c] for c in columns}} for row in periods]
    starts = [row["period_start"] for row in periods]
    ticks = [{"year": day.year, "month": day.month, "utc": True} for day in starts[:: math.ceil(len(starts) / 4)]]
    axis = {"format": "%b %Y", "values": ticks, "labelOverlap": "greedy", "labelSeparation": 6}
    x = {"field": "at", "type": "temporal", "scale": {"type": "utc", "padding": 16}, "title": None, "axis": axis}
    known = [value for row in values for name in columns[:-1] if (value := row[name]) is not None]
    least, *_, most = scale_for(known).ticks
    y = _share("share", scale={"domain": [round(least, 2), round(most, 2)], "zero": False})
    fill = {"condition": {"test": "datum.is_descriptive", "value": "white"}, "value": _OURS}
    layers = [
        _layer(
            values, {"type": "line", "color": "#8a8f98", "strokeDash": [4, 2]}, x=x, y=y | {"field": "control_share"}
        ),
        _layer(values, {"type": "rule", "color": _OURS}, x=x, y=y | {"field": "share_low"}, y2={"field": "share_high"}),
        _layer(values, {"type": "line", "color": _OURS, "strokeWidth": 1, "opacity": 0.5}, x=x, y=y),
        _layer(values, {"type": "point", "stroke": _OURS, "strokeWidth": 1.3, "opacity": 1}, x=x, y=y, fill=fill),
    ]
    for number, day in events.items():
        at = [{"at": f"{day:%Y-%m-%d}"}]
        # On three levels, so that events close together can be told apart.
        text = {"type": "text", "align": "left", "dx": 3, "y": 6 + 12 * ((number - 1) % 3), "fontWeight": "bold"}
        layers.append(_layer(at, {"type": "rule", "color": "#1b1b1b"}, x=x))
        layers.append(_layer(at, text, x=x, text={"value": str(number)}))
    names = [{"text": name, "x": 0, "colour": _OURS_TEXT}]
    if any(row["control_share"] is not None for row in periods):
        names.append({"text": "Ordinary ads (dashed)", "x": 115, "colour": _CONTROL_TEXT})
    return _draw(*layers, _names_above(names))


def _share(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": None, "axis": {"format": ".0%"}, **more}


def _layer(values: list[dict[str, Any]], mark: Spec, **encoding: Spec) -> Spec:
    return {"data": {"values": values}, "mark": mark | {"aria": False}, "encoding": encoding}


def _names_above(names: list[dict[str, Any]]) -> Spec:
    """Each series' name in its own colour, in place of a legend."""
    mark = {"type": "text", "align": "left", "y": -12, "fontWeight": "bold"}
    placed = {"x": {"expr": "datum.x"}, "fill": {"expr": "datum.colour"}}
    return _layer(names, mark | placed, text={"field": "text"})


def _draw(*layers: Spec) -> str:
    import vl_convert

    spec = {
        "width": _WIDTH,
        "height": _HEIGHT,
        "autosize": "none",
        "padding": {"left": 36, "top": 22, "right": 8, "bottom": 38},
        "background": "white",
        "config": _CONFIG,
        "layer": list(layers),
    }
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
