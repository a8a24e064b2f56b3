"""Every ad here is model-written."""

import unicodedata

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_pipeline.enrich.details import ad_jobs
from audit_pipeline.enrich.language import CORPUS_LANGUAGES
from audit_pipeline.enrich.occupations.catalogue import MAJOR_GROUPS, OCCUPATIONS, SUB_MAJOR_GROUPS
from audit_pipeline.enrich.occupations.coder import Coding, code_ad, code_title
from audit_pipeline.enrich.occupations.lexicon import languages, lexicon
from audit_pipeline.tables.common import SUBCLASSES
from audit_pipeline.tables.enrich import AD_JOBS

PAIRED = ("mechanic", "nurse", "cook", "cleaner", "shop_assistant", "truck_driver", "receptionist", "welder")
# An ad, and the masculine and feminine title of each of PAIRED, in the case that the ad needs.
ADS = {
    "bg": "Търсим {} за София: автомеханик, автомеханичка; медицински брат, медицинска сестра; готвач, готвачка; "
    "чистач, чистачка; продавач, продавачка; шофьор на камион, шофьорка на камион; рецепционист, рецепционистка; "
    "заварчик, заварчичка",
    "cs": "Hledáme {} do Brna: automechanika, automechaničku; zdravotního bratra, zdravotní sestru; kuchaře, kuchařku; "
    "uklízeče, uklízečku; prodavače, prodavačku; řidiče kamionu, řidičku kamionu; recepčního, recepční; "
    "svářeče, svářečku",
    "da": "Vi søger en {} i Aarhus: automekaniker; sygeplejer, sygeplejerske; kok; rengøringsmand, rengøringsdame; "
    "butiksassistent; lastbilchauffør; receptionist; svejser",
    "de": "Wir suchen {} in Kassel: Kfz-Mechaniker, Kfz-Mechanikerin; Krankenpfleger, Krankenschwestern; Köche, "
    "Köchinnen; Raumpfleger, Raumpflegerin; Verkäufer, Verkäuferinnen; LKW-Fahrer, LKW-Fahrerin; Rezeptionisten, "
    "Rezeptionistin; Schweißer, Schweisserin",
    "el": "Ζητείται {} στην Πάτρα: μηχανικός αυτοκινήτων; νοσηλευτής, νοσηλεύτρια; μάγειρας, μαγείρισσα; καθαριστής, "
    "καθαρίστρια; πωλητής, πωλήτρια; οδηγός φορτηγού; υπάλληλος υποδοχής; συγκολλητής, συγκολλήτρια",
    "en": "We are hiring {} in Cork: mechanics; nurses; a cook; a janitor, a maid; a salesman, a saleswoman; "
    "HGV drivers; a receptionist; welders",
    "es": "Buscamos {} en Vigo: mecánico, mecánica; enfermeros, enfermeras; cocinero, cocinera; limpiador, limpiadora; "
    "dependiente, dependienta; conductor de camión, conductora de camión; recepcionista; soldadores, soldadoras",
    "et": "Otsime {} Tartusse: automehaanikut; õde; kokka; koristajat; müüjat, müüjannat; veoautojuhti; "
    "vastuvõtutöötajat; keevitajat",
    "fi": "Haemme {} Ouluun: automekaanikkoa; sairaanhoitajaa; kokkia; siivoojia; myyjää; kuorma-autonkuljettajaa; "
    "vastaanottovirkailijaa; hitsaajia",
    "fr": "Nous recrutons {} à Lille: mécanicien, mécanicienne; infirmiers, infirmières; cuisinier, cuisinière; "
    "homme de ménage, femme de ménage; vendeur, vendeuse; conducteur routier, conductrice routière; "
    "hôte d'accueil, hôtesse d’accueil; soudeur, soudeuse",
    "ga": "Tá {} ag teastáil i nGaillimh: meicneoir; altra, banaltra; cócaire; glantóir; cúntóir siopa; "
    "tiománaí leoraí; fáilteoir; táthaire",
    "hr": "Tražimo {} u Splitu: automehaničara, automehaničarku; medicinskog tehničara, medicinsku sestru; kuhara, "
    "kuharicu; čistača, čistačicu; prodavača, prodavačicu; vozača kamiona, vozačicu kamiona; recepcionera, "
    "recepcionerku; zavarivača, zavarivačicu",
    "hu": "Győrbe {} keresünk: autószerelőt; ápolót, ápolónőt; szakácsot, szakácsnőt; takarítót, takarítónőt; eladót, "
    "eladónőt; kamionsofőrt, kamionsofőrnőt; recepcióst; hegesztőket",
    "it": "Cerchiamo {} a Bari: meccanico, meccanica; infermiere, infermiera; cuochi, cuoche; addetto alle pulizie, "
    "addetta alle pulizie; commesso, commessa; camionista; addetto alla reception, addetta alla reception; "
    "saldatore, saldatrice",
    "lt": "Ieškome {} Kaune: automechaniko, automechanikės; slaugytojo, slaugytojos; virėjo, virėjos; valytojo, "
    "valytojos; pardavėjo, pardavėjos; vilkiko vairuotojo, vilkiko vairuotojos; registratoriaus, registratorės; "
    "suvirintojo, suvirintojos",
    "lv": "Meklējam {} Rīgā: automehāniķi; medbrāli, medmāsu; pavāru, pavāri; apkopējus, apkopējas; pārdevējus, "
    "pārdevējas; kravas auto vadītājus, kravas auto vadītājas; reģistratoru, reģistratori; metinātājus, metinātājas",
    "mt": "Qed infittxu {} f'Għawdex: mekkanik; infermier, infermiera; kok, koka; naddaf, naddafa; bejjiegħ, "
    "bejjiegħa; sewwieq tat-trakk, sewwieqa tat-trakk; riċevitur, riċevitriċi; welder",
    "nl": "Wij zoeken een {} in Breda: automonteur; verpleger, verpleegster; kok, kokkin; schoonmaker, schoonmaakster; "
    "verkoper, verkoopster; vrachtwagenchauffeur, vrachtwagenchauffeuse; receptionist, receptioniste; lasser, lasster",
    "pl": "Zatrudnimy {} w Łodzi: mechanika, mechaniczkę; pielęgniarza, pielęgniarkę; kucharza, kucharkę; sprzątacza, "
    "sprzątaczkę; sprzedawcę, sprzedawczynię; kierowcę C+E, kierowczynię C+E; recepcjonistę, recepcjonistkę; "
    "spawacza, spawaczkę",
    "pt": "Procuramos {} em Braga: mecânico, mecânica; enfermeiro, enfermeira; cozinheiro, cozinheira; empregado de "
    "limpeza, empregada de limpeza; vendedor, vendedora; motorista de pesados; rececionista; soldador, soldadora",
    "ro": "Angajăm {} în Cluj: mecanic auto, mecanică auto; asistent medical, asistentă medicală; bucătar, "
    "bucătăreasă; camerist, cameristă; vânzător, vânzătoare; șofer de camion, șoferiță de camion; recepționer, "
    "recepționeră; sudor, sudoriță",
    "sk": "Hľadáme {} do Nitry: automechanika, automechaničku; zdravotného brata, zdravotnú sestru; kuchára, kuchárku; "
    "upratovača, upratovačku; predavača, predavačku; vodiča kamióna, vodičku kamióna; recepčného, recepčnú; "
    "zvárača, zváračku",
    "sl": "Iščemo {} v Kopru: avtomehanika, avtomehaničarko; zdravstvenega tehnika, medicinsko sestro; kuharja, "
    "kuharico; čistilca, čistilko; prodajalca, prodajalko; voznika tovornjaka, voznico tovornjaka; receptorja, "
    "receptorko; varilca, varilko",
    "sv": "Vi söker {} i Umeå: bilmekaniker; sjukskötare, sjuksköterskor; kock, kokerska; städare, städerska; "
    "butikssäljare; lastbilschaufförer; receptionist; svetsare",
}

# More masculine and feminine titles, in the languages where most titles have both.
PAIRS = {
    "bg": "учител учителка, секретар секретарка, куриер куриерка, водопроводчик водопроводчичка, войник войничка, "
    "сервитьори сервитьорки, фризьор фризьорка, охранител охранителка, монтажник монтажничка",
    "cs": "učitelé učitelky, kuchařů kuchařek, skladník skladnice, číšníka servírku, kadeřník kadeřnice, "
    "pečovatel pečovatelka, elektrikář elektrikářka, zedník zednice, policista policistka, strážný strážná, "
    "řezník řeznice, lékařem lékařkou, sekretář sekretářka, voják vojákyně, prodavačů prodavaček",
    "de": "Lehrer Lehrerin, Ärzte Ärztinnen, Erzieher Erzieherin, Elektriker Elektrikerin, Sekretär Sekretärin, "
    "Tagesvater Tagesmutter, Zimmerer Zimmerin, Postbote Postbotin, Psychologe Psychologin, Näher Näherin, "
    "Steward Stewardess, Wachmann Wachfrau, Maurer Maurerin, Kellner Kellnerin",
    "el": "δάσκαλος δασκάλα, λογιστής λογίστρια, σερβιτόρος σερβιτόρα, κομμωτής κομμώτρια, ράφτης μοδίστρα",
    "es": "profesor profesora, camarero camarera, fontanero fontanera, niñero niñera, secretario secretaria, "
    "repartidor repartidora, albañil albañila, cuidadores cuidadoras, peluquero peluquera, piloto pilota",
    "fr": "instituteur institutrice, serveur serveuse, livreur livreuse, plombier plombière, maçon maçonne, "
    "électricien électricienne, coiffeur coiffeuse, facteur factrice, boucher bouchère, ingénieur ingénieure",
    "hr": "učitelj učiteljica, konobar konobarica, frizer frizerka, tajnik tajnica, električar električarka, "
    "skladištar skladištarka, liječnik liječnica, njegovatelj njegovateljica, policajac policajka",
    "it": "maestro maestra, cameriere cameriera, magazziniere magazziniera, muratore muratrice, idraulico idraulica, "
    "segretario segretaria, parrucchiere parrucchiera, avvocato avvocata, operaio-edile operaia-edile, tato tata",
    "lt": "mokytojas mokytoja, padavėjų padavėjas, kurjeris kurjerė, elektrikas elektrikė, kasininką kasininkę, "
    "sekretorius sekretorė, inžinieriumi inžiniere, stalius stalė, šaltkalvio šaltkalvės, karys karė, slaugas slaugė",
    "lv": "skolotājs skolotāja, viesmīlis viesmīle, elektriķis elektriķe, frizieris friziere, apsargs apsardze, "
    "dārznieks dārzniece, kurjers kurjere, grāmatvedis grāmatvede",
    "nl": "leraar lerares, kapper kapster, bezorger bezorgster, timmerman timmervrouw, secretaris secretaresse, "
    "magazijnmedewerker magazijnmedewerkster, schilder schilderes, advocaat advocate, onderwijzer onderwijzeres, "
    "apotheker apothekeres, kelner kelnerin, piloot pilote",
    "pl": "nauczyciel nauczycielka, kelnerów kelnerek, kucharzy kucharek, magazynier magazynierka, lekarz lekarka, "
    "elektryk elektryczka, fryzjer fryzjerka, księgowego księgową, opiekun opiekunka, programista programistka, "
    "żołnierz żołnierka, tokarz tokarka, kurier kurierka, listonosz listonoszka",
    "pt": "professor professora, secretário secretária, cabeleireiro cabeleireira, pedreiro pedreira",
    "ro": "profesor profesoară, ospătar ospătăriță, electrician electriciană, secretar secretară, curier curieră, "
    "casier casieră, croitor croitoreasă, infirmier infirmieră",
    "sk": "učiteľ učiteľka, čašník čašníčka, skladník skladníčka, kaderník kaderníčka, elektrikár elektrikárka, "
    "opatrovateľov opatrovateliek, kuchárov kuchárok, murár murárka",
    "sl": "učitelj učiteljica, natakar natakarica, frizer frizerka, tajnik tajnica, skladiščnik skladiščnica, "
    "električar električarka, zdravnik zdravnica",
}


def test_the_catalogue_fits_together():
    assert (len(MAJOR_GROUPS), len(SUB_MAJOR_GROUPS)) == (10, 43)
    assert {occupation.sub_major for occupation in OCCUPATIONS.values()} <= set(SUB_MAJOR_GROUPS)
    assert not set(OCCUPATIONS) & {name for names in SUBCLASSES.values() for name in names}
    assert languages() == CORPUS_LANGUAGES == tuple(ADS)


@pytest.mark.parametrize("language", ADS)
def test_each_language_has_titles_for_every_occupation_and_nearly_every_group(language):
    kinds = lexicon(language).kinds
    assert set(OCCUPATIONS) <= kinds <= {*OCCUPATIONS, *SUB_MAJOR_GROUPS, "driver", "other", "no_job"}
    reached = kinds | {occupation.sub_major for occupation in OCCUPATIONS.values()}
    assert set(SUB_MAJOR_GROUPS) - reached == {"01", "02", "63", "95"}


@pytest.mark.parametrize("language", ADS)
def test_masculine_and_feminine_titles_are_found_alike(language):
    ad, titles = ADS[language].split(": ")
    expected = {
        title: name for name, pair in zip(PAIRED, titles.split("; "), strict=True) for title in pair.split(", ")
    }
    assert {title: code_ad(ad.format(title), None, language).occupation for title in expected} == expected


@pytest.mark.parametrize("language", PAIRS)
def test_both_titles_of_a_pair_give_the_same_occupation(language):
    pairs = {
        pair: {code_ad(None, title, language).occupation for title in pair.split()}
        for pair in PAIRS[language].split(", ")
    }
    assert {pair: found for pair, found in pairs.items() if len(found) > 1 or None in found} == {}


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "Koch (m/w/d) in Vollzeit", ("cook", "51", "Koch (m/w/d)")),
        ("de", "Lagermitarbeiter*innen gesucht", ("warehouse_worker", "93", "Lagermitarbeiter*innen")),
        ("cs", "Přijmeme řidiče/ku autobusu", ("bus_driver", "83", "řidiče/ku autobusu")),
        ("cs", "Operátor/operátorka výroby", ("machine_operator", "81", "operátorka výroby")),
        ("lt", "Ieškome sandėlio darbuotojo (-os)", ("warehouse_worker", "93", "sandėlio darbuotojo (-os)")),
        ("lt", "Kasininkas/-ė Alytuje", ("cashier", "52", "Kasininkas/-ė")),
        ("fr", "Aide-soignant(e) H/F", ("care_worker", "53", "Aide-soignant(e) H/F")),
        ("en", "𝗡𝘂𝗿𝘀𝗲𝘀 wanted", ("nurse", "22", "𝗡𝘂𝗿𝘀𝗲𝘀")),
        ("en", "Dental nurse wanted", ("dental_assistant", "32", "Dental nurse")),
        ("en", "Drivers wanted! Become a bus driver.", ("bus_driver", "83", "bus driver")),
        ("en", "Drivers wanted!", (None, "83", "Drivers")),
        ("en", "We are hiring cooks and waiters.", (None, "51", "cooks")),
        ("en", "We are hiring a receptionist. You will greet patients and book the doctor.", "receptionist"),
        ("en", "We are hiring a cleaner to work with our mechanics.", "cleaner"),
        ("cs", "Hledame uklizecku, nutny ridicsky prukaz", "cleaner"),
        ("cs", unicodedata.normalize("NFD", "Hledáme svářeče"), "welder"),
        ("de", "Zahnarzt sucht Rezeptionistin", "receptionist"),
        (None, "Elektrikář", "electrician"),
        ("de", "Wir suchen einen Software Developer", "software_developer"),
    ],
)
def test_what_an_ad_offers(language, text, expected):
    coding = code_ad(text, None, language)
    assert coding.occupation == expected if isinstance(expected, str) else coding == Coding(*expected)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "We are hiring a cook, a cleaner and a receptionist."),
        ("en", "We are hiring:\n- Cook\n- Receptionist"),
        ("en", "Join us and work with our mechanics."),
        ("en", "A driver's licence is needed."),
        ("en", "Baker & Sons is hiring!"),
        ("de", "Schneider GmbH sucht Verstärkung"),
        ("en", "Nurse manager wanted"),
        ("en", "Apply at https://example.com/jobs/nurse #welder"),
        ("de", "Werde dein eigener Chef"),
        ("sv", "Vi driver utvecklingen framåt"),
        ("cs", "Hledáme někoho, kdo se postará o web"),
        ("en", ""),
    ],
)
def test_no_occupation_where_there_are_several_or_only_a_mention(language, text):
    assert code_ad(text, None, language) == Coding()


def test_a_title_in_english_maps_to_the_catalogue():
    assert all(code_title(name).occupation == name for name in OCCUPATIONS)
    assert all(code_title(occupation.name).occupation == name for name, occupation in OCCUPATIONS.items())


_PIECES = ["nurse", "Koch", "řidič", "/ka", " (m/w/d)", "hiring", "İ", "ß", "ﬁ", "\u0301", " ", "\n", ": ", ". ", "#"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(_PIECES)).map(" ".join), st.sampled_from(["en", "de", "cs", None]))
def test_the_phrase_is_always_the_ads_own(text, language):
    coding = code_ad(text, None, language)
    assert (coding.occupation_phrase is None) == (coding.isco_sub_major is None)
    assert (coding.occupation_phrase or "") in text


def test_a_corrections_title_wins_where_it_maps_and_the_cache_changes_nothing(tmp_path):
    ids = ["1", "2", "3", "4", "5"]
    texts = ["Cook wanted", "Cook wanted now", "Cook wanted today", "Join us", "Join us now"]
    ads = pl.DataFrame({"ad_id": ids, "text": texts}).with_columns(
        link_title=pl.lit(None, pl.String), link_description=pl.lit(None, pl.String)
    )
    labels = pl.DataFrame({"ad_id": ids, "text_sha256": ids, "subclasses": [["sales"]] * 4 + [[]]}).with_columns(
        label=pl.lit("employment"), language=pl.lit("en")
    )
    corrections = pl.DataFrame(
        [(2, "1", "Crane operator"), (1, "1", "Nurse"), (3, "1", None), (4, "2", "Wizard")],
        schema=["correction_number", "text_sha256", "occupation"],
        orient="row",
    )
    jobs = ad_jobs(ads, labels, corrections, None, tmp_path).sort("ad_id")
    assert jobs.select(
        "occupation", "isco_sub_major", "occupation_phrase", "occupation_source", "isco_code"
    ).rows() == [
        (None, "83", "Crane operator", "correction", "83"),
        ("cook", "51", "Cook", "text", "51"),
        ("cook", "51", "Cook", "text", "51"),
        (None, None, None, None, "52"),
        (None, None, None, None, None),
    ]
    assert jobs["isco_group"][1] == "Personal service workers"
    assert list(tmp_path.glob("*.parquet"))
    assert ad_jobs(ads, labels, corrections, None, tmp_path).sort("ad_id").equals(jobs)
    assert ad_jobs(ads, labels.clear(), corrections.clear()).schema == AD_JOBS.schema
