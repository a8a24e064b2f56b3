"""The report's charts, drawn to SVG when it is built, so that the page needs no script."""

from typing import Any

from audit_pipeline.tables.common import AGES, GENDERS

GENDER_NAMES = {"female": "Women", "male": "Men", "unknown": "Unknown"}
GENDER_COLOURS = {"female": "#D55E00", "male": "#0072B2", "unknown": "#8c8c8c"}


def gender_age_figure(cells: list[dict[str, Any]], largest: float) -> str:
    """Bars of mean share by age and gender. `largest` gives every class the same scale."""
    import altair as alt
    import vl_convert

    values = [{name: cell[name] for name in ("age", "gender", "share")} for cell in cells]
    colours = alt.Scale(domain=list(GENDER_COLOURS), range=list(GENDER_COLOURS.values()))
    chart = (
        alt.Chart(alt.InlineData(values), width=330, height=170, background="transparent")
        .mark_bar(aria=False)
        .encode(
            x=alt.X("age:N", sort=list(AGES), title="Age", axis=alt.Axis(labelAngle=0, ticks=False, labelPadding=5)),
            xOffset=alt.XOffset("gender:N", sort=list(GENDERS)),
            y=alt.Y(
                "share:Q",
                title=None,
                scale=alt.Scale(domain=[0, largest], nice=True),
                axis=alt.Axis(format="%", tickCount=4),
            ),
            color=alt.Color("gender:N", scale=colours, legend=None),
        )
        .configure_view(stroke=None)
        .configure_axis(gridColor="#e6e6e6", titleFontWeight="normal", labelColor="#444")
    )
    return vl_convert.vegalite_to_svg(chart.to_dict(), allowed_base_urls=[])
