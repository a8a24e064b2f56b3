"""The pay that a job ad states. An amount that could be something else is left out."""

import re
from dataclasses import dataclass

from audit_pipeline.enrich.vocabulary import folded


@dataclass(frozen=True)
class Pay:
    lower: float | None
    upper: float | None
    currency: str | None
    period: str | None
    phrase: str
    currency_sign: str = ""


def _any(words: str) -> str:
    """Alternatives for folded text. Spaces part them, and an underscore stands for a space."""
    return "(?:" + "|".join(folded(words).split()).replace("_", " ") + ")"


_CODES = "eur usd gbp chf cad aud nzd czk pln ron sek nok dkk huf brl mxn cop clp ars zar inr php aed sgd ngn bgn"
_SIGNS: dict[str, str | None] = {
    **{code: code.upper() for code in _CODES.split()},
    **dict.fromkeys(("€", "euro", "euros", "eura", "euri", "eurot", "euroa", "euru", "eurai", "eurus"), "EUR"),
    **dict.fromkeys(("eiro", "ewro", "evrov", "евро", "ευρω"), "EUR"),
    **dict.fromkeys(("лв", "лева"), "BGN"),
    **dict.fromkeys(("ft", "forint"), "HUF"),
    **dict.fromkeys(("kc", "korun"), "CZK"),
    **dict.fromkeys(("zl", "zlotych"), "PLN"),
    **dict.fromkeys(("r$", "reais"), "BRL"),
    **dict.fromkeys(("c$", "ca$"), "CAD"),
    **dict.fromkeys(("a$", "au$"), "AUD"),
    "£": "GBP",
    "lei": "RON",
    "us$": "USD",
    "nz$": "NZD",
    "mx$": "MXN",
    "₹": "INR",
    "₱": "PHP",
    "₦": "NGN",
    **dict.fromkeys(("$", "kr", "kronor", "kroner", "dollars", "dolares", "pesos"), None),
}
_NO_LETTER = "(?![a-zа-яα-ω])"
_SIGN = "|".join(re.escape(sign) + _NO_LETTER * sign.isalpha() for sign in sorted(_SIGNS, key=len, reverse=True))
_THOUSAND = rf"(?:tis|tys|tukst|хил|χιλ){_NO_LETTER}\.?|(?:k|tisic|tysiecy|mil|mila|mii|tusen|ezer){_NO_LETTER}"
# These join a range only after "between".
_ANDS = "and und et y e en si och og и και agus"
_JOINS = _any(f"-tól - to bis a al tot do az la pana_la ate till til iki līdz kuni до έως go_dtí sa {_ANDS}")
# Elsewhere "ft" means feet, or full time.
_FT = re.compile(r"(?<![a-z])ft(?![a-z])")
_HUNGARIAN = re.compile(
    r"ft ?/ ?(?:ho|ora|nap)\b|\b(?:(?:brutto|netto|havi) \d|fizetes|(?:alap|ora|havi)?ber\b|berezes|keres[eu]|munka)"
)


def _figure(n: int) -> str:
    return (
        rf"(?:(?P<before{n}>{_SIGN})(?:(?<=kr)\.)? ?)?"
        rf"(?P<whole{n}>[1-9]\d{{0,2}}(?P<group{n}>[ .,'])\d{{3}}(?:(?P=group{n})\d{{3}})?|\d{{1,8}})"
        rf"(?:[.,](?P<cents{n}>\d\d?))?(?![.,]?\d)(?:[.,:]--?(?!\d))?"
        rf"(?: ?(?P<thousand{n}>{_THOUSAND}))?(?:(?: de)? ?(?P<after{n}>{_SIGN})(?(before{n})(?!\d)))?"
    )


_AMOUNT = re.compile(
    rf"(?<!\w)(?<!\d[.,:])(?!(?<=\d )\d{{3}}\b)(?=[\d€$£₹₱₦]|[a-z]{{1,2}}\$|(?:[a-z]{{3}}|kr\.?) ?\d)"
    rf"{_figure(1)}(?:(?:(?<=kr|лв)\.)?(?P<unit> ?/ ?[a-zа-яα-ω]{{1,5}}\.?| (?:per|an?) [a-z]{{3,5}})?"
    rf" ?(?P<join>{_JOINS}) ?{_figure(2)})?",
    re.ASCII,
)

_PER = (
    r"(?:/ ?|p/|(?:per|an?|each|every|pro|je|die|im|am|par|de|por|el|al|la|a la|all'|l'|de l'|ao|za|na|pe|i|om|in de"
    r"|pr\.?|на|το|τον|την|ανα) ?)"
)
# For each period: the unit after "per", the adverb after an amount, and the word for such a wage.
_PERIOD_WORDS = {
    "hour": (
        "hours? hrs? h stunde std heure horas? ora uur u godzine godzina godz hodinu hodina hod timme timmen tim "
        "час ώρα tund tunti valandą val uro",
        r"hourly p\.?h p\.u stundlich orari horaires? (?:pr\.?_|/)time i_timen tunnis tunnissa tunnilta stundā "
        "óránként po_satu na_sat (?<=[€r])/sat san_uair in_aghaidh_na_huaire fis-siegħa",
        r"hourly stunden\w+ horaire oraria uur(?:loon|tarief) godzinowa hodinov\w+ timlon timeløn tunni(?:tasu|palk) "
        "tuntipalkka órabér satnica urna_postavka valandinis stundas_likme ωρομίσθιο почасово",
    ),
    "shift": (
        "shift schicht turno dienst zmiane smenu smena tura pass plantao смяна βάρδια pamainą műszak smjenu",
        "",
        "shift_rate",
    ),
    "day": (
        "day tag jour dia giorno dag dagen dzien den zi ден η?μέρα päev päivä dieną",
        "daily taglich diari[oa]s giornalieri dziennie denne zilnic dniowki дневно ημερησίως päevas päivässä dienā "
        r"naponta /nap /d(?=\.) dnevno (?:na|po)_danu? sa_lá kuljum",
        r"(?:day|daily)_rate tages(?:satz|lohn) tjm diaria dag(?:loon|tarief) dniowka "
        "ημερομίσθιο μεροκάματο napi_?bér napi(?=_nettó|_bruttó)",
    ),
    "week": (
        "week wk woche semaine semana settimana tydzien tyden saptamana vecka veckan ugen? седмица εβδομάδα "
        "savaitę týždeň tjedan teden",
        r"weekly p\.?w wochentlich semanales semanais settimanali tygodniowo tydne saptamanal седмично "
        "nädalas viikossa nedēļā hetente tjedno týždenne tedensko sa_tseachtain fil-ġimgħa",
        "weekly_(?:salary|wage) wochenlohn weekloon semanal veckolon",
    ),
    "month": (
        "month mo mth monat mois mes mese maand mnd miesiac mies m-c mc mesic luna manad manaden man måned(?:en)? mdr? "
        "месец мес μήνα kuu kk mėnesį hónap mjesec mj mesiac mesec",
        r"monthly pcm p[./]m monatlich mtl mensuels? mensual(?:es)? mensais mensal mensili miesiecznie mesicne lunar "
        "месечно μηνιαίως μηνιαία kuus kuukaudessa /_?mėn /_?hó mēnesī havonta mjesečno mesačne mesečno månedligt "
        "sa_mhí in_aghaidh_na_míosa fix-xahar",
        r"monthly monats\w+ mensuel(?:le)? mensual mensal mensile maand(?:salaris|loon) miesieczn[ea] mesicni lunar "
        r"manadslon månedsløn месечн[ао] μηνιαί\w+ kuupalk kuukausipalkka havi(?:bér)? mėnesinis mēnešalga mjesečna "
        "mesačn[áý] mesečna",
    ),
    "year": (
        "year yr annum jahr an ano anno jaar rok ar aret година έτος χρόνο vuosi metus",
        r"annually yearly p\.a pa jahrlich annuels? anual(?:es)? anuais annui rocznie rocne årligt годишно "
        "ετησίως aastas vuodessa gadā évente /év godišnje letno sa_bhliain in_aghaidh_na_bliana fis-sena",
        r"annual yearly jahres\w+ annuel(?:le)? anual annu[ao] ral jaarsalaris roczn[ea] rocni arslon "
        r"годишн[ао] ετήσι\w+ aastapalk vuosipalkka metinis godišnja bliantúil annwali",
    ),
}
_BASIS_WORDS = (
    r"gross net brutto netto bruts? brute nets brut[oa]s? net[oa]s? lord[io] netti liquidos? hrubeho cisteho na_reke "
    "in_mana basic ote fixes? fijos? fissi fixos? бруто нето чисто μ[ει]ικτά μικτά καθαρά į_rankas uz_rokas kätte "
    "(?:ne)?atskaičius_mokesčius (?:ne)?atskaičius_mokesčių pirms_nodokļ(?:iem|u_nomaksas) v_(?:hrubom|čistom)"
)
_BASIS = _any(f"{_BASIS_WORDS} base")
_PERIOD_AFTER = re.compile(
    rf"\.?(?: ?{_BASIS}\b)? ?(?:"
    + "|".join(
        rf"(?P<{period}>{_PER}{_any(unit)}" + (f"|{_any(adverb)}(?! pay)" if adverb else "") + ")"
        for period, (unit, adverb, _) in _PERIOD_WORDS.items()
    )
    + r")(?![\w'])"
)
_PERIOD_BEFORE = re.compile(
    r"\b(?:brutto|bruto)?(?:"
    + "|".join(
        rf"(?P<{period}>{_any(wage)}|(?:per|pro|par|por|za|pe) {_any(unit)}(?=:))"
        for period, (unit, _, wage) in _PERIOD_WORDS.items()
    )
    + r")\b"
)
_PAY_WORD = _any(
    r"salar\w+ pays? paying wages? earn\w* compensation rate start(?:s|ing)?_at to_start stipend "
    r"\w*gehalt gehalts(?:band|spanne) \w*lohn \w*vergutung \w*verdien\w+ bezahlung tagessatz "
    r"remunera\w+ gagnez taux_horaire tjm "
    r"sueldo gana gan[ae]n pago pagamos basico fijo stipendio retribuzione compenso paga ral fisso guadagn\w+ "
    r"\w*salaris \w*loon (?:uur|dag)tarief stagevergoeding wynagrodzeni\w+ stawk\w+ pensj\w+ zarob\w+ placimy podstawa "
    r"dniowk[ai] mzd\w+ plat odmen[au] vydel\w+ prijem vencimento ordenado ganhe ganhos fixo diaria venit castig\w* "
    r"(?:tim|manads|ars|vecko|grund|ingangs)?lon tjana fixum fix "
    r"(?:time|måneds|start)løn заплата\w* заплащане възнаграждение μισθ(?:ός?|ού) αποδοχές αμοιβή ωρομίσθιο "
    r"ημερομίσθιο \w*palk (?:töö|tunni)tasu \w*palkka tuarastal ráta_pá pá(?=:) plać[aeu] satnica zarada "
    r"urna_postavka plačilo fizetés (?:alap|óra|havi|napi)?bér bérezés kereset jövedelem atlyginim\w+ atlygis "
    r"užmokestis alg[au] mēnešalga atalgojum\w+ (?:darba_)?samaksa stundas_likme zárobok primanja "
    r"μεροκάματο " + _BASIS_WORDS
)
_OTHER_WORD = _any(
    r"\w*bonus\w* \w*premi[ea]\w* \w*pramie\w* premium primes? bonos? prima bonificac\w+ incentiv\w+ sign-?on signing "
    r"allowances? per_diem differential vouchers? referr\w+ refer reward tips commissions? turnover revenue sales_of "
    r"budget\w* price\w* costs? fees? rent worth tuition reimburse\w* repayment relocation discount\w* gift extra "
    r"add additional raise increase membership housing accommodation meals? lunch night_out uplift quota deposit "
    r"\w*zulage\w* \w*zuschlag\w* \w*zuschuss \w*gutschein\w* \w*umsatz spesen \w*(?:urlaubs|weihnachts)geld "
    r"\w*kosten \w*ticket\w* miete unterkunft \w*preis mehr sachbezug zusatzlich \w*pauschale "
    r"indemnites? paniers? cheques? titres? chiffre_d'affaires cooptation parrainage prix loyer logement repas "
    r"vales? dietas? factura\w+ precio alquiler alojamiento ayuda propinas comision\w* "
    r"buon[io] fatturato rimborso indennita welfare prezzo costo affitto alloggio "
    r"\w*toeslag\w* (?:reis|kilometer|thuiswerk)\w+ \w*budget omzet \w*cheques huur huisvesting korting "
    r"dodat\w+ diet[ay] bony? poleceni\w+ obrot\w* cena koszt\w* zakwaterowanie dofinansowani\w+ budzet "
    r"prispev\w+ priplat\w+ straven\w+ stravne obed\w* doporuceni obrat\w* ubytovani cafeteri\w+ benefit_card "
    r"subsidio auxilio ajuda refeicao alimentacao vr fatura\w+ preco aluguel "
    r"tichete? bonuri diurna spor sporuri decont\w* cifra_de_afaceri pret cazare chirie recomandare "
    r"\w*bidrag\w* \w*tillagg traktamente omsatt\w+ pris hyra presentkort "
    r"\w*tillæg\w* \w*tilskud \w*godtgørelse diæter omsætning husleje gavekort "
    r"бонус\w* преми[яи] ваучер\w* добавк\w+ командировъчни оборот\w* цена наем храна препоръка "
    r"μπόνους επίδομα επιδόματα κουπόνι\w* διατακτικ\w+ τζίρο\w* τιμή ενοίκιο διαμονή κόστος "
    r"\w*boonus\w* \w*preemia\w* lisatasu\w* \w*toetus\w* \w*hüvitis\w* \w*kompensatsioon\w* päevaraha \w*käive "
    r"hind \w*palkkio\w* \w+lisät? (?:lounas|liikunta|kulttuuri|virike)\w+ \w*korvaus päiväraha liikevaihto hinta "
    r"vuokra bónas liúntas dearbhán praghas cíos deontas dodat?ak naknad\w+ božićnic\w+ regres\w* obrok prijevoz\w* "
    r"smještaj cijena nagrad\w+ \w*pótlék\w* jutal[mo]\w+ \w*támogatás\w* \w*térítés\w* \w*utalvány\w* szép_kártya "
    r"napidíj árbevétel szállás lakhatás pried(?:as|ai|ą|ų|us) dienpinig\w+ kompens[au]\w+ apyvart\w+ kaina nuoma "
    r"biudžet\w+ piemaks\w+ pabalst\w+ dienas_naud\w+ apgrozījum\w+ għotja kera prezz príspev\w+ gastrolíst\w+ "
    r"malic\w+ povračil\w+ najemnin\w+"
)
_CUE = re.compile(rf"\b(?:(?P<other>{_OTHER_WORD})|{_PAY_WORD})\b")
_LINK = _any("in of as an? for de d' di en als za na w voor aan i pe em im_wert_von за για")
_AND = _any(
    "plus and with und mit et avec y con mas e piu en met i z a s com mais si cu och med og и και ja ir un és agus"
)
_OTHER_AFTER = re.compile(
    rf" ?(?:{_LINK} ?)?(?:(?!{_AND}"
    rf"\b)[a-z-]{{4,12}} "
    r"(?=bonus|allowance|premium|repayment|reimburse|membership|stipend|credit|budget))?"
    rf"(?:{_OTHER_WORD}|more|sign on|(?!{_AND} )[a-z]+ stipend|credit|off|de plus|in piu)\b"
)
_PURPOSE = re.compile(
    rf" (?:towards?\b|(?:for|fur|pour|para|voor|pentru|za|за|για) (?:[^\W\d]+ ){{0,2}}"
    rf"(?:{_OTHER_WORD}|friends?|phone|gas|fuel|travel|tools|books|ceus|education|gym|childcare"
    r"|tecaj\w+|izobrazevanj\w+|edukacij\w+|обучени\w+|транспорт)\b)"
)
_ON_TOP = _any(r"commissions? tips equity trinkgeld provision zulagen comisiones propinas provvigioni priplatky")
_PAY_AFTER = re.compile(
    rf" ?(?:(?:(?:{_LINK}|weekly|daily|starting|annual|стартова|основна) )?(?:base|{_PAY_WORD})"
    rf"|(?:plus|\+) ?{_ON_TOP})\b"
)
# Piece rates and fortnights have no period here, and would pass for a wage of unstated period.
_OTHER_UNIT = re.compile(
    rf"(?: ?{_BASIS})? ?(?:\.?/ ?[^\W\d]|(?:per|pro|par|por|za|every|pr\.|ανα) \w|an? (?:mile|load|visit)"
    r"|bi-?weekly|quincenal|(?:po|uz) (?:k[mg]|kilo|komad|kos|vnt|vienet))|\.? на (?:брои|км|курс|кг)"
)
_NOT_MONEY = re.compile(
    r" ?(?:%|[a-z]\b(?<![aeiouzs])|(?:"
    + _any(r"hours? hrs? stunden heures horas ore uur godzin\w* hodin\w* timmar days years miles km")
    + "|"
    + _any(r"timer часа ώρες tundi tuntia valand\w+ stundas sati")
    + r")\b| ?"
    + _any(r"mm? mio mln mill\w+ mili\w+ milh\w+ miljo\w+ mrd mld billion bn lakhs? lacs? crores? milj млн εκατ\w*")
    + r"\b)"
)
_FROM = re.compile(
    r"\b"
    + _any(
        r"from start(?:s|ing)?_at at_least min\.? minim[uo]m? over ab mindestens uber a_partir_de des desde "
        r"a_partire_da da vanaf minimaal od de_la minim peste fran minst fra mindst от από "
        r"alates alkaen nuo sākot_no minn"
    )
    + rf"(?: {_BASIS})?:? ?$"
)
_UP_TO = re.compile(
    r"\b"
    + _any(
        r"up_?to max\.? maxim\w+ bis(?:_zu)? jusqu'a hasta fino_a tot(?:_wel)? do az ate pana_la upp_till op_til до "
        r"έως μέχρι kuni jopa enintään suas_le akár iki līdz(?:_pat)? sa"
    )
    + rf"(?: {_BASIS})?:? ?$"
)
_BETWEEN = re.compile(
    r"\b(?:between|zwischen|entre|tra|fra|tussen(?: de)?|intre|mellan|mezi|mellem|между|μεταξυ|idir) $"
)
# In Latvian "no" means "from".
_FROM_LATVIAN = re.compile(r"(?:(?<=\balga )|(?<=\balgu )|(?<=atalgojums )|(?<=atalgojumu )|(?<=samaksa ))no $")
_OR_MORE = re.compile(r"\+(?! ?[\w$€£])|\+(?= (?:per|an?) )| (?:and up|or more|alkaen)\b|-tol\b")
_CLAUSE = re.compile(r"(?<!\bca)(?<!\bmin)(?<!\bmax)[.,;!?](?=\s)|(?<!:)\n|[|•·]")
_ADDED = re.compile(r"(?:\+|\bplus) ?(?:up to |bis zu )?$")
_BASIS_AND = re.compile(rf"^\.? {_BASIS} (?:{_AND}|in) ")
_REACH = 60


def stated_pay(text: str) -> Pay | None:
    """The first amount that a pay word introduces, with a period if any has one; a period alone may be a perk's."""
    plain = folded(text)
    if _FT.search(plain) and not _HUNGARIAN.search(plain):
        plain = _FT.sub("xx", plain)
    found: dict[tuple[bool, bool], Pay] = {}
    previous_end = 0
    for amount in _AMOUNT.finditer(plain):
        priced = any(amount.group("before1", "after1", "before2", "after2"))
        before = _CLAUSE.split(plain[max(previous_end, amount.start() - _REACH) : amount.start()])[-1]
        if previous_end and previous_end == amount.start() - len(before):
            # What comes before the "and" describes the previous amount.
            before = before.rpartition(" and ")[2]
            before = _BASIS_AND.sub("", before)
        if pay := _as_pay(text, amount, before, priced):
            found.setdefault((bool(_CUE.search(before)), pay.period is not None), pay)
        if priced:
            previous_end = amount.end()
    return found[max(found)] if found else None


def _as_pay(text: str, amount: re.Match[str], before: str, priced: bool) -> Pay | None:
    plain, (start, end) = amount.string, amount.span()
    low = high = _value(amount, 1)
    if amount["join"]:
        high = _value(amount, 2)
        if amount["thousand2"] and not amount["thousand1"] and low * 1000 <= high:
            low *= 1000
        joined = amount["join"] not in _ANDS.split() or _BETWEEN.search(before)
        if not joined or not low <= high <= low * 10:
            # Two separate figures, as in "$20 - 40 hours".
            return _alone(text, amount, before)
    if more := _OR_MORE.match(plain, end):
        end = more.end()
    if at_most := plain.startswith("-ig", end):
        end += len("-ig")
    per = _PERIOD_AFTER.match(plain, end)
    if not per and _NOT_MONEY.match(plain, end) and not amount["after2" if amount["join"] else "after1"]:
        return _alone(text, amount, before) if amount["join"] else None
    period = per.lastgroup if per else None
    if per:
        end = per.end()
    elif amount["unit"] and (inner := _PERIOD_AFTER.match(amount["unit"])):
        period = inner.lastgroup
    elif amount["unit"] or _OTHER_UNIT.match(plain, end):
        return None
    thousands = bool(amount["thousand1"] or amount["thousand2"])
    if not low or (not priced and (low == 401_000 or not (period or thousands))):
        return None

    cues = list(_CUE.finditer(before))
    # The dot of "лв." or "kr." ends no sentence if lower case follows.
    rest = end + 1 if plain.endswith(("лв.", "kr."), 0, end + 1) and text[end + 1 : end + 3].islower() else end
    named_after = _PAY_AFTER.match(plain, rest) or (per and re.search(_BASIS, per[0]))
    if _OTHER_AFTER.match(plain, rest) or _PURPOSE.match(plain, rest):
        return None
    if _ADDED.search(before) or any(cue["other"] for cue in cues):
        return None
    if not (cues or named_after or (period and (priced or thousands))):
        return None
    if not period and cues and (wage := _PERIOD_BEFORE.search(before)):
        period, start = wage.lastgroup, amount.start() - len(before) + wage.start()

    lower: float | None = None if at_most and not amount["join"] else low
    upper: float | None = None if more and not amount["join"] else high
    if not amount["join"] and (bound := _UP_TO.search(before) or _FROM.search(before) or _FROM_LATVIAN.search(before)):
        lower, upper = (None, high) if bound.re is _UP_TO else (low, None)
        start = min(start, amount.start() - len(before) + bound.start())
    signs = [name for name in ("before1", "after1", "before2", "after2") if amount[name]]
    currencies = {_SIGNS[amount[name]] for name in signs} - {None}
    if len(currencies) > 1:
        return None
    sign = text[slice(*amount.span(signs[0]))] if signs else ""
    return Pay(lower, upper, next(iter(currencies), None), period, text[start:end], sign)


def _alone(text: str, amount: re.Match[str], before: str) -> Pay | None:
    """Whichever side of a false range is pay."""
    for start, end in ((amount.start(), amount.start("join")), (amount.end("join"), amount.end())):
        side = _AMOUNT.search(amount.string, start, end)
        if side and any(side.group("before1", "after1")) and (pay := _as_pay(text, side, before, True)):
            return pay
    return None


def _value(amount: re.Match[str], n: int) -> float:
    whole = re.sub(r"\D", "", amount[f"whole{n}"])
    return float(f"{whole}.{amount[f'cents{n}'] or 0}e{3 if amount[f'thousand{n}'] else 0}")
