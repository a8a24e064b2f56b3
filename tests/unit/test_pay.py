import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.enrich.pay import PERIODS, Pay, stated_pay

STATED = [
    ("Pickers earn $18.50 - $22/hr.", 18.5, 22, None, "hour"),
    ("$18/hr to $22/hr", 18, 22, None, "hour"),
    ("Salary £45-55k", 45_000, 55_000, "GBP", None),
    ("Up to US$90,000 a year", None, 90_000, "USD", "year"),
    ("$25+/hr", 25, None, None, "hour"),
    ("$20/hr + tips", 20, 20, None, "hour"),
    ("Salary: 45k", 45_000, 45_000, None, None),
    ("Hourly rate: £14", 14, 14, "GBP", "hour"),
    ("£160 per shift", 160, 160, "GBP", "shift"),
    ("$2,000 sign-on bonus and $1,400 a week", 1400, 1400, None, "week"),
    ("Pay $20 - 40 hours per week", 20, 20, None, None),
    ("Weekly pay from $19", 19, None, None, None),
    ("Salary between €30,000 and €36,000", 30_000, 36_000, "EUR", None),
    ("2.500,50 € brutto im Monat", 2500.5, 2500.5, "EUR", "month"),
    ("Monatsgehalt ab € 3.000,-", 3000, None, "EUR", "month"),
    ("Lohn CHF 5'200 pro Monat", 5200, 5200, "CHF", "month"),
    ("Jusqu’à 2\u202f400 € brut par mois", None, 2400, "EUR", "month"),
    ("Sueldo de 21.000 a 24.000 € anuales", 21_000, 24_000, "EUR", "year"),
    ("RAL 30.000 €", 30_000, 30_000, "EUR", "year"),
    ("€14,50 p/u", 14.5, 14.5, "EUR", "hour"),
    ("Stawka od 32 zł/h", 32, None, "PLN", "hour"),
    ("Mzda 35 000 Kč", 35_000, 35_000, "CZK", None),
    ("Plat až 45 tis. měsíčně", None, 45_000, None, "month"),
    ("Salário de R$ 2.800 por mês", 2800, 2800, "BRL", "month"),
    ("200 de lei pe zi", 200, 200, "RON", "day"),
    ("Lön 31 000 kr i månaden", 31_000, 31_000, None, "month"),
]
NOT_PAY = [
    "",
    "Great pay and a $5,000 sign-on bonus",
    "Earn $500 for each referral",
    "Earn a $300 referral reward",
    "Earn an extra $2/hr on nights",
    "$50 a month phone allowance",
    "$100 a month wellness stipend",
    "Good pay and 401k",
    "Good pay for 40 hours per week",
    "Pay for 5 days a week",
    "Paying since 1998",
    "Pay is $0.62 per mile",
    "We earn $20 million a year",
    "Pay up to ₹4 lakh",
    "Boots are $80",
    "$900 a year for books",
    "R7 500 monthly",
    "50 € Tankgutschein pro Monat",
    "Gutes Gehalt und 1.000 € Wechselprämie",
    "Tickets restaurant de 9 € par jour",
    "Bono de 200 € al mes",
    "Buoni pasto da 7 € al giorno",
    "Reiskostenvergoeding van € 10 per dag",
    "Premia do 800 zł miesięcznie",
    "Příspěvek na bydlení 4 000 Kč měsíčně",
    "Subsídio de refeição de 8 € por dia",
    "Tichete de masă de 40 lei/zi",
    "Friskvårdsbidrag 3 000 kr per år",
]
PIECES = ["$", "€", "kr", "Kč", "İ", "pay", "up to", "from", "-", "+", "/h", "k", " ", "\n", ",", ".", "0", "18", "500"]


@pytest.mark.parametrize(("text", "lower", "upper", "currency", "period"), STATED)
def test_stated_pay(text, lower, upper, currency, period):
    pay = stated_pay(text)
    assert pay and (pay.lower, pay.upper, pay.currency, pay.period) == (lower, upper, currency, period)
    assert pay.phrase in text


@pytest.mark.parametrize("text", NOT_PAY)
def test_other_amounts_are_not_pay(text):
    assert stated_pay(text) is None


def test_the_phrase_and_the_sign_are_as_written():
    assert stated_pay("İ🙂 Až 190 Kč/hod, volné víkendy") == Pay(None, 190, "CZK", "hour", "Až 190 Kč/hod", "Kč")


@given(st.text() | st.lists(st.sampled_from(PIECES + [row[0] for row in STATED])).map("".join))
def test_any_text_gives_a_sound_answer(text):
    if pay := stated_pay(text):
        assert pay.phrase in text and pay.currency_sign in pay.phrase
        assert pay.period in (*PERIODS, None)
        assert pay.lower or pay.upper
        assert pay.lower is None or pay.upper is None or pay.lower <= pay.upper


@pytest.mark.parametrize("piece", ["1", "1 000 ", " ", "a", "pay $1-"])
def test_a_long_text_takes_little_time(piece):
    started = time.process_time()
    stated_pay("$5 " + piece * (50_000 // len(piece)))
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("text", "lower"),
    [
        ("Health insurance from $25 per month. Salary $80,000 per year", 80_000),
        ("Childcare for $10 a day. Pay $22/hour", 22),
        ("Salary 45k. Free gym, normally $50 a month", 45_000),
    ],
)
def test_the_salary_wins_over_the_price_of_a_perk(text, lower):
    assert stated_pay(text).lower == lower
