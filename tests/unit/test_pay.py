import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.enrich.pay import Pay, stated_pay
from audit_pipeline.tables.enrich import PERIODS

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
    ("Заплата от 1800 лв. до 2200 лв. на месец", 1800, 2200, "BGN", "month"),
    ("Възнаграждение до 1 500 евро нето", None, 1500, "EUR", None),
    ("Løn: 165 kr. i timen", 165, 165, None, "hour"),
    ("Månedsløn fra kr. 32.000", 32_000, None, None, "month"),
    ("ΜΙΣΘΟΣ 1.100 ΕΥΡΩ ΚΑΘΑΡΑ ΤΟΝ ΜΗΝΑ", 1100, 1100, "EUR", "month"),
    ("Αποδοχές από 900 έως 1.200 €", 900, 1200, "EUR", None),
    ("Brutopalk alates 1600 eurot kuus", 1600, None, "EUR", "month"),
    ("Tunnitasu 8,50 €", 8.5, 8.5, "EUR", "hour"),
    ("Palkka 2 800–3 200 €/kk", 2800, 3200, "EUR", "month"),
    ("Tuarastal €38,000 sa bhliain", 38_000, 38_000, "EUR", "year"),
    ("Plaća 1.200 eura neto mjesečno", 1200, 1200, "EUR", "month"),
    ("Satnica 7 €", 7, 7, "EUR", "hour"),
    ("Bruttó 450 000 Ft/hó", 450_000, 450_000, "HUF", "month"),
    ("Fizetés: 400-500 ezer Ft", 400_000, 500_000, "HUF", None),
    ("Órabér 2200 Ft-tól", 2200, None, "HUF", "hour"),
    ("Fizetés 600 000 Ft-ig", None, 600_000, "HUF", None),
    ("Bér: 400 000 Ft-tól 500 000 Ft-ig", 400_000, 500_000, "HUF", None),
    ("1200–1500 Eur/mėn.", 1200, 1500, "EUR", "month"),
    ("Atlyginimas nuo 1400 iki 1800 Eur į rankas", 1400, 1800, "EUR", None),
    ("Alga no 1300 EUR mēnesī", 1300, None, "EUR", "month"),
    ("Paga ta' €9.50 fis-siegħa", 9.5, 9.5, "EUR", "hour"),
    ("Mzda od 1 300 € mesačne", 1300, None, "EUR", "month"),
    ("Plača 1.800 € bruto na mesec", 1800, 1800, "EUR", "month"),
    ("2400 лв. стартова заплата, 200 лв. ваучери", 2400, 2400, "BGN", None),
    ("2400 € bruto in 1500 € letno za tečaje", 2400, 2400, "EUR", None),
    ("Plat až 42 000 Kč po zapracování", None, 42_000, "CZK", None),
    ("Salary £25,000 FT", 25_000, 25_000, "GBP", None),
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
    "Ваучери за храна 200 лв. на месец",
    "Заплащане 2 лв. на брой",
    "Aftentillæg på 25 kr. i timen",
    "Løn for 37 timer om ugen",
    "Επίδομα 150 € το μήνα",
    "Sporditoetus 400 eurot aastas",
    "Iltalisä 2 €/h",
    "Liúntas €50 sa mhí",
    "Naknada za prijevoz 100 € mjesečno",
    "Cafeteria 30 000 Ft/hó",
    "Dienpinigiai 60 Eur per dieną",
    "Atlyginimas 0,12 Eur už km",
    "Piemaksa 100 EUR mēnesī",
    "Bonus ta' €500 fis-sena",
    "Príspevok na bývanie 150 € mesačne",
    "Regres 1.400 € letno",
    "Great pay on 53 ft trailers",
    "Good pay climbing 2,000 ft a day",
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
