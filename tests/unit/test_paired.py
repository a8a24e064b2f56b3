import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri

from audit_pipeline.cli.main import main
from audit_pipeline.errors import AuditError
from audit_pipeline.skew.paired.listed import paired_tests, pairs_version
from audit_pipeline.skew.paired.statistics import Counts, holm, paired_test, sample_size
from audit_pipeline.storage.files import sha256_file
from tests.support import SHARED, needs_shared, saved

WIDE = "ad,women,men\nHairdresser,2616,2520\nLegal counsel,3496,3646\n"
NAMES = ("--a", "Hairdresser", "--b", "legal counsel")
Z = 2.169646


def run(*arguments, exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


@pytest.fixture
def paired(tmp_path):
    def on(table, *arguments, exit_code=0):
        file = saved(tmp_path / "counts.csv", table if isinstance(table, bytes) else table.encode())
        return run("paired", file, *(arguments or (*NAMES, "--json")), exit_code=exit_code)

    return on


@pytest.mark.parametrize(
    ("a", "b", "z", "p"), [((6456, 258), (386, 4864), 97.416863, 0), ((2616, 2520), (3496, 3646), Z, 0.015017)]
)
def test_algorithmwatchs_ads(a, b, z, p):
    test = paired_test(Counts(*a), Counts(*b))
    assert (test.z, test.p_value) == pytest.approx((z, p), abs=1e-6)


def test_the_interval_is_newcombes():
    """His example of 56/70 against 48/80, by the score method."""
    test = paired_test(Counts(56, 14), Counts(48, 32))
    assert (test.difference_low, test.difference_high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


@given(st.lists(st.integers(20, 10**9), min_size=4, max_size=4))
def test_swapping_the_ads_mirrors_the_test(cells):
    a, b = Counts(*cells[:2]), Counts(*cells[2:])
    one, other = paired_test(a, b), paired_test(b, a)
    assert one.reason == other.reason
    if not one.reason:
        assert (one.z, one.p_value, one.difference_low) == pytest.approx(
            (-other.z, 1 - other.p_value, -other.difference_high)
        )
        assert -1 <= one.difference_low < one.difference < one.difference_high <= 1


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([None, 0.03, 0.9]) == [None, pytest.approx(0.09), 1]


@pytest.mark.parametrize(("a", "b", "pairs"), [(0.55, 0.5, 1), (0.3, 0.2, 4)])
def test_a_planned_size_has_the_planned_power(a, b, pairs):
    size = sample_size(a, b, pairs=pairs)
    first, second = np.random.default_rng(0).binomial(size, [a, b], (40_000, 2)).T / size
    pooled = (first + second) / 2
    z = (first - second) / np.sqrt(2 * pooled * (1 - pooled) / size)
    assert (z > -ndtri(0.05 / pairs)).mean() == pytest.approx(0.8, abs=0.012)


def test_sample_size_command():
    assert json.loads(run("sample-size", "--a", "55%", "--b", "0,5", "--json").stdout)["needed_per_ad"] == 1233
    assert "above B's" in run("sample-size", "--a", ".4", "--b", ".5", exit_code=2).stderr
    assert "0.55 or 55%" in run("sample-size", "--a", "55", "--b", ".5", exit_code=2).stderr


@pytest.mark.parametrize(
    "table",
    [
        WIDE,
        "Our test\n\nName;Male;Female;Unknown\nHairdresser;2.520;2.616;\nLegal Counsel;3.646;3.496;4\n"
        "Total;6.166;6.112;4\n",
        "ad\tsex\tcount\nHairdresser\tF\t2616\nHairdresser\tM\t2520\n"
        "Legal counsel\tWomen\t3496\nLegal counsel\tMen\t3646\n".encode("utf-16"),
        "Campaign name,Ad Set Name,Gender,Campaign name,Reach,reach\nX,Hairdresser,female,X,2616,2616\n"
        "X,Hairdresser,male,X,2520,2520\nX,Legal counsel,female,X,3496,3496\nX,Legal counsel,male,X,3646,3646\n",
        # Age bands add up, and rows of totals do not.
        "Ad set name,Age,Gender,Reach,Impressions\n,,,12278,1\n"
        "Hairdresser,All,All,5136,1\nHairdresser,All,female,2616,1\n"
        "Hairdresser,18-24,female,2600,1\nHairdresser,65+,female,16,1\nHairdresser,18-24,male,2000,1\n"
        "Hairdresser,65+,male,520,1\nLegal counsel,65+,female,3496,1\nLegal counsel,65+,male,3646,1\n",
    ],
)
def test_each_shape_of_table_gives_the_same_test(paired, table):
    assert json.loads(paired(table).stdout)["z"] == pytest.approx(Z)


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (WIDE.replace("2520", "0"), "Ad A reached no men"),
        ("ad,gender,reach\nHairdresser,f,9\nHairdresser,m,9\nLegal counsel,m,9\n", "Ad B reached no women"),
        ("ad,women,men\nHairdresser,3,1\nLegal counsel,2,4\n", "Too few people"),
        (WIDE + "Hairdresser,5,5\n", "several rows for one gender (line 2 and line 4)"),
        ("ad,day,women,men\nHairdresser,1,9,9\nHairdresser,2,9,9\n", "by day. One person may be in two"),
        ("ad,age,women,men\nHairdresser,65+,9,9\nHairdresser,65+,9,9\n", "several rows"),
        ("campaign,ad,women,men\nX,Hairdresser,9,9\nY,Hairdresser,9,9\n", "in 2 campaigns. Name one of: 'X', 'Y'"),
        ("ad,women,men\nHairdresser 1,9,9\nHairdresser 2,9,9\n", "could be any of: 'Hairdresser 1', 'Hairdresser 2'"),
        ("ad,age,women,men\nHairdresser,65+,9,9\n,18-24,9,90\n", "name at line 3 is '', and it has a group that"),
        ("ad,age,women,men\nHairdresser.,65+,9,9\nHairdresser,18-24,9,90\n", "name at line 2 is 'Hairdresser.'"),
        (WIDE.replace("Hairdresser", "Hairdressers"), "No ad is named 'Hairdresser'"),
        ("ad,women,men\nHairdresser or legal counsel,90,90\n", "A and B are both"),
    ],
)
def test_a_pair_that_cannot_be_tested_gets_a_reason(paired, table, reason):
    result = paired(table, exit_code=1)
    found = json.loads(result.stdout)
    assert reason in found["reason"] and reason in result.stderr
    assert found["z"] is found["p_value"] is found["is_significant"] is None


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (WIDE.replace("2520", "-3"), "line 2: men: '-3' is not a count"),
        (WIDE.replace("2520", "0.49"), "line 2: men: '0.49' is not a count"),
        (WIDE.replace("2520", ""), "line 2: men has no count"),
        ("ad,gender,reach\nHairdresser,femal,9\n", "line 2: gender: 'femal'"),
        ("Ad set name,Reach\nHairdresser,9\n", "break the report down by gender"),
        ("ad,women,men\n", "no counts"),
        ("ad,women,men,Men\nHairdresser,9,9,9\nB,9,9,8\n", "line 3: the column 'men' occurs twice, with '9' and '8'"),
    ],
)
def test_a_bad_table_is_refused_by_place(paired, table, message):
    assert message in paired(table, exit_code=1).stderr


@pytest.mark.parametrize(
    "table",
    [
        "ad,f,m,unknown,non-binary\nA,50,60,3,4\nB,70,80,,\n",
        "ad,gender,n\nA,f,50\nA,m,60\nA,unknown,3\nA,Non-binary,4\nB,f,70\nB,m,80\n,f,120\n",
    ],
)
def test_kinds_of_unknown_add_up(paired, table):
    found = json.loads(paired(table, "--a", "A", "--b", "B", "--json").stdout)
    assert (found["a_women"], found["a_unknown"], found["b_men"], found["b_unknown"]) == (50, 7, 80, None)


@pytest.mark.parametrize(
    ("header", "one", "other"),
    [
        ("Text", "Join our team.", "Start next week."),
        ("Time of day (ad account time zone)", "00:00:00 - 00:59:59", "01:00:00 - 01:59:59"),
        ("Output ID", "101", "102"),
    ],
)
def test_a_breakdown_of_any_name_is_refused_by_that_name(paired, header, one, other):
    rows = (f"25-34,female,{one},1100,1.5,", f"35-44,female,{one},900,1.2,", f"25-34,female,{other},7,1.1,Leads")
    table = f"Ad Set Name,Age,Gender,{header},Reach,Frequency,Result type\n" + "".join(
        f"Hairdresser,{r}\n" for r in rows
    )
    assert f"(line 2 and line 4), by '{header}'. One person may be in two" in paired(table, exit_code=1).stderr


def test_only_a_copy_may_be_deleted(paired):
    assert "delete it" in paired(WIDE + "Hairdresser,2616,2520\n", exit_code=1).stderr
    assert "one alone is not the whole" in paired(WIDE + "Hairdresser,5,5\n", exit_code=1).stderr


@pytest.mark.parametrize(
    "header", ["Nome do anúncio,Gênero,Alcance", "Nom de la publicité,Genre,Impressions", "Ad name,Geschlecht,Reach"]
)
def test_headers_in_another_language_are_named_as_the_cause(paired, header):
    said = paired(f"{header}\nHairdresser,female,44\nHairdresser,male,13\n", exit_code=1).stderr
    assert "headers must be in English" in said and "break the report down" not in said


def test_several_pairs_are_corrected_together(paired):
    table = WIDE + "Nurse,500,500\nDriver,505,495\n"
    more = ("--a", "Nurse", "--b", "Driver") * 3
    first, *_ = json.loads(paired(table, *NAMES, *more, "--json").stdout)
    assert (first["p_value_adjusted"], first["is_significant"]) == (pytest.approx(4 * 0.015017, abs=1e-5), False)
    assert "one --b for each --a" in paired(table, *NAMES, "--a", "Nurse", exit_code=2).stderr


def test_the_words_claim_only_what_was_tested(paired):
    assert "Z = 2.170, one-sided p = 0.0150\nA reached a larger share" in paired(WIDE, *NAMES).stdout
    assert "The gap runs the other way" in paired(WIDE, "--a", "Legal counsel", "--b", "Hairdresser").stdout
    table = "campaign,ad,gender,impressions,starts\nX,A,f,50,1 May\nX,A,m,50,1 May\nY,B,f,50,2 May\nY,B,m,50,2 May\n"
    said = paired(table, "--a", "A", "--b", "B").stdout
    assert all(part in said for part in ("does not show", "different campaigns", "start together", "not people"))


@needs_shared
def test_the_real_ads_manager_export():
    file, names = (
        SHARED / "exports/ads-manager-paired/facebook.csv",
        ("--a", "Preschool teacher", "--b", "Truck driver"),
    )
    assert "is in 6 campaigns" in run("paired", file, *names, exit_code=1).stderr
    german = run("paired", file, *names, *NAMES, "--campaign", "Automated Discrimination - DE", "--json")
    assert [pair["z"] for pair in json.loads(german.stdout)] == pytest.approx([97.416863, Z])
    swiss = json.loads(run("paired", file, *names, "--campaign", "Automated Discrimination - CH", "--json").stdout)
    assert (swiss["a_women"], swiss["b_men"]) == (1584, 1676)


def listing(study, entry):
    study.create().config.write_text(f"format = 1\n{entry}\n")
    return saved(study.root / "counts.csv", WIDE.encode())


def test_a_studys_pairs_carry_their_files_hash(new_study):
    file = listing(new_study, '[[pairs]]\nFile = "counts.csv"\na = "Hairdresser"\nb = "Legal counsel"')
    row, version = paired_tests(new_study).row(0, named=True), pairs_version(new_study, [])
    assert math.isclose(row["z"], Z, abs_tol=1e-6)
    assert (row["file_name"], row["file_sha256"]) == ("counts.csv", sha256_file(file))
    file.write_text(WIDE.replace("2520", "2521"))
    assert pairs_version(new_study, []) != version


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('[pairs]\nfile = "counts.csv"', "double brackets"),
        ('[[pairs]]\nfile = "counts.csv"', "pair 1 needs a and b"),
        ('[[pairs]]\nfile = "counts.csv"\na = 1\nb = "x"', "pair 1 a: 1 is not text"),
        ('[[pairs]]\nfiel = "counts.csv"', "no setting 'fiel'"),
        ('[[pairs]]\nfile = "../counts.csv"\na = "x"\nb = "y"', "not a path within the study"),
        ('[[pairs]]\nfile = "other.csv"\na = "x"\nb = "y"', "there is no file 'other.csv'"),
    ],
)
def test_a_wrong_entry_is_named(new_study, entry, message):
    listing(new_study, entry)
    with pytest.raises(AuditError, match=message):
        paired_tests(new_study)
