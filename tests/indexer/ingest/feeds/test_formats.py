"""Each format's rows, as its own documentation and exports have them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.ingest.feeds.cells import picture_list
from indexer.ingest.feeds.formats import read_catalogue
from indexer.store.feeds import FeedOptions
from indexer.store.item_edits import checked
from tests.support.feeds import table
from ticnn.types.errors import SourceError

OLD_SHOPIFY = (
    "Handle,Title,Vendor,Tags,Published,Option1 Name,Option1 Value,Variant SKU,"
    "Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Variant Price,"
    "Image Src,Image Position,Variant Image,Cost per item,Status"
)
NEW_SHOPIFY = (
    "URL handle,Title,Vendor,Tags,Published on online store,Option1 name,Option1 value,SKU,"
    "Inventory tracker,Inventory quantity,Continue selling when out of stock,Price,"
    "Product image URL,Image position,Variant image URL,Cost per item,Status"
)
SHOPIFY_ROWS = """
boot,"Boot, ""tall""\",Acme,"winter, leather",TRUE,Size,41,'007,shopify,0,deny,120.00,b.jpg,2,,60,active
boot,,,,,,42,008,shopify,3,deny,99.50,a.jpg,1,v.jpg,61,
clog,Clog,Acme,,true,Title,Default Title,,shopify,-2,DENY,20,c.jpg,1,,,active
boot,,,,,,,,,,,,z.jpg,3,,,
order,To order,,,TRUE,Title,Default Title,,shopify,0,continue,5,c.jpg,1,,,active
free,Untracked,,,TRUE,Title,Default Title,,,0,deny,5,c.jpg,1,,,
draft,Draft,,,TRUE,Title,Default Title,,,0,deny,5,c.jpg,1,,,draft
unlisted,Unlisted,,,TRUE,Title,Default Title,,,0,deny,5,c.jpg,1,,,unlisted
offline,Offline,,,FALSE,Title,Default Title,,,0,deny,5,c.jpg,1,,,active
headless,,,,,,43,,,,,5,c.jpg,1,,,
"""  # noqa: E501
UPLOADS = "https://woo.example/shop/wp-content/uploads"
WOOCOMMERCE = f"""\ufeffID,Type,SKU,Name,Published,"Visibility in catalog","Date sale price starts",\
"Date sale price ends","In stock?","Sale price","Regular price",Categories,Images,Parent,\
"Attribute 1 name","Attribute 1 value(s)"
12,variation,,"Hat - Red",1,visible,,,0,"8,5","10,00",,{UPLOADS}/red.jpg,HAT,Colour,Red
11,variable,HAT,"Hat &amp; band",1,visible,,,1,,,"Hats, Caps\\, soft",\
"{UPLOADS}/a.jpg, https://img.example/w_300\\,h_200/b.jpg",,Colour,"Red, Blue"
13,"variation, virtual",,"Hat - Blue",1,visible,,"2001-01-01 23:59:59",backorder,1,12,,,HAT,Colour,Blue
14,variation,,"Hat - Off",0,visible,,,1,,1,,{UPLOADS}/off.jpg,HAT,Colour,Green
20.0,variable,,Scarf,1.0,search,,,1,,,,{UPLOADS}/s.jpg,,,
21,variation,,Scarf,1,visible,2999-01-01,,0,1,"1,250",,,id:20,,
30,simple,,Draft,'-1,visible,,,1,,5,,{UPLOADS}/d.jpg,,,
31,simple,,Private,0,visible,,,1,,5,,{UPLOADS}/d.jpg,,,
32,simple,,Hidden,1,hidden,,,1,,5,,{UPLOADS}/d.jpg,,,
33,simple,,Pending,2,visible,,,1,,5,,{UPLOADS}/d.jpg,,,
40,variation,,Orphan,1,visible,,,1,,5,,{UPLOADS}/o.jpg,id:99,,
"""  # noqa: E501
MERCHANT = [
    {
        "id": "T-S",
        "title": '"Best" shirt, 24" wide',
        "link": "https://g.example/t",
        "image_link": "https://g.example/s.jpg",
        "additional_image_link": ["https://g.example/c_fit,w_9/1.jpg", "https://g.example/2"],
        "price": "1,299.00 USD",
        "sale_price": "999.00 USD",
        "availability": "out_of_stock",
        "item_group_id": "T",
        "brand": "Acme",
        "size": "S",
    },
    {
        "id": "T-M",
        "title": "Shirt M",
        "image_link": "https://g.example/m.jpg",
        "price": "1,100 USD",
        "sale_price": "1.00 USD",
        "sale_price_effective_date": "2016-02-24T13:00-0800/2016-02-29T15:30-0800",
        "availability": "in stock",
        "item_group_id": "T",
        "brand": "Acme",
        "size": "M",
    },
    {"id": "OLD", "image_link": "https://g.example/o.jpg", "expiration_date": "2016-07-11"},
]


def products(data, **options):
    data = data.encode() if isinstance(data, str) else data
    catalogue = read_catalogue(data, FeedOptions(**options))
    return {each.id: checked(each) for each in catalogue.products}, catalogue.problems


@pytest.mark.parametrize("header", [OLD_SHOPIFY, NEW_SHOPIFY])
def test_shopify(header):
    items, problems = products(header + SHOPIFY_ROWS, currency="EUR")
    boot = items["boot"]
    assert (boot.title, boot.price, boot.currency) == ('Boot, "tall"', 99.5, "EUR")
    assert boot.url == "/products/boot"
    assert boot.pictures == ["a.jpg", "b.jpg", "z.jpg"]
    assert (boot.fields["Vendor"], boot.fields["Tags"]) == ("Acme", ["winter", "leather"])
    assert [(each["Size"], each["sku"], each["in_stock"]) for each in boot.variants] == [
        ("41", "007", False),
        ("42", "008", True),
    ]
    assert (boot.variants[1]["picture"], boot.variants[1]["Cost per item"]) == ("v.jpg", "61")
    published = {name: item.in_stock for name, item in items.items() if item.published}
    assert published == {"boot": True, "clog": False, "order": True, "free": True}
    assert problems == []


def test_woocommerce():
    items, problems = products(WOOCOMMERCE)
    hat = items["11"]
    assert (hat.title, hat.price, hat.in_stock) == ("Hat & band", 8.5, True)
    assert hat.url == "https://woo.example/shop/?post_type=product&p=11"
    assert hat.pictures == [f"{UPLOADS}/a.jpg", "https://img.example/w_300,h_200/b.jpg"]
    assert hat.fields["Categories"] == ["Hats", "Caps, soft"]
    assert [(each["Colour"], each["price"]) for each in hat.variants] == [
        ("Red", 8.5),
        ("Blue", 12),
    ]
    assert hat.variants[0]["picture"] == f"{UPLOADS}/red.jpg"
    assert (items["20"].price, items["20"].in_stock) == (1.25, False)
    assert [name for name, item in items.items() if not item.published] == ["30", "31", "32", "33"]
    assert [(each.name, "id:99" in each.reason) for each in problems] == [("line 12", True)]


GERMAN = (
    "ID;Typ;Artikelnummer;GTIN, UPC, EAN oder ISBN;Name;Veröffentlicht;Ist hervorgehoben?;"
    "Sichtbarkeit im Katalog;Kurzbeschreibung;Beschreibung;Angebot ab;Angebot bis;Steuerstatus;"
    "Steuerklasse;Vorrätig?;Bestand;Geringe Lagermenge;Lieferrückstande erlaubt?;"
    "Nur einzeln verkaufen?;Gewicht (kg);Länge (cm);Breite (cm);Höhe (cm);Rezensionen erlauben?;"
    "Hinweis zum Kauf;Angebotspreis;Regulärer Preis;Kategorien;Schlagwörter;Versandklasse;Bilder;"
    "Downloadlimit;Ablauftage;Übergeordnetes Produkt;Gruppierte Produkte;Zusatzverkäufe;"
    "Cross-Sells (Querverkäufe);Externe URL;Button-Text;Position"
)


@pytest.mark.parametrize("lacking", [(), ("GTIN, UPC, EAN oder ISBN", "Geringe Lagermenge")])
def test_woocommerce_in_another_language(lacking):
    usual = dict.fromkeys((name for name in GERMAN.split(";") if name not in lacking), "")
    usual |= {"Typ": "simple", "Name": "Hut", "Veröffentlicht": 1, "Steuerstatus": "taxable"}
    usual |= {"Sichtbarkeit im Katalog": "visible", "Bilder": f"{UPLOADS}/a.jpg", "Vorrätig?": 0}
    offer = {"Regulärer Preis": "12,50", "Angebotspreis": "9,90", "Vorrätig?": 1}
    rows = [
        usual | {"ID": 1, "Typ": "variable", "Artikelnummer": "HUT", "Kategorien": "Hüte, Neu"},
        usual | {"ID": 2, "Typ": "variation", "Übergeordnetes Produkt": "HUT"} | offer,
        usual | {"ID": 3, "Veröffentlicht": -1},
        usual | {"ID": 4, "Sichtbarkeit im Katalog": "hidden"},
    ]
    for options in {}, {"image_columns": ["Bilder"]}:
        items, problems = products(table(*rows), **options)
        published = {name: item.published for name, item in items.items()}
        assert (published, problems) == ({"1": True, "3": False, "4": False}, [])
        hat = items["1"]
        assert (hat.title, hat.price, hat.in_stock) == ("Hut", 9.9, True)
        assert (hat.pictures, hat.fields["Kategorien"]) == ([f"{UPLOADS}/a.jpg"], ["Hüte", "Neu"])

    some = "ID", "Typ", "Name", "Veröffentlicht", "Sichtbarkeit im Katalog", "Bilder"
    with pytest.raises(SourceError, match="Export all columns"):
        products(table(*({n: row[n] for n in some} for row in rows)), image_columns=["Bilder"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_shopify_as_a_spreadsheet_saves_it(encoding):
    boot = {"Handle": "bota", "Title": "Botín", "Body (HTML)": '<p class="a">Piel;\r\n\r\n</p>'}
    boot |= {"Published": "VERDADERO", "Variant Price": "79,5", "Image Src": "a.jpg"}
    rows = (
        boot,
        boot | {"Handle": "no", "Published": "FALSO"},
        boot | {"Handle": "x", "Published": "?"},
    )
    text = "sep=;\r\n" + table(*rows, delimiter=";").decode()
    items, problems = products(text.encode(encoding))
    assert [(each.title, each.price) for each in items.values() if each.published] == [
        ("Botín", 79.5)
    ]
    assert ["is not TRUE" in each.reason for each in problems] == [True]


@pytest.mark.parametrize("column", ["image_link", "photo"])
def test_a_status_column_counts_in_any_table(column):
    cells = [("a", "active", "a.jpg"), ("a", "draft", "new.jpg"), ("b", "archived", "b.jpg")]
    rows = [dict(zip(("id", "status", column), row, strict=True)) for row in cells]
    items, _ = products(table(*rows), image_columns=[column])
    assert [each.pictures for each in items.values() if each.published] == [["a.jpg"]]


def as_tsv(rows):
    columns = list({column: None for row in rows for column in row})
    lines = [[column.replace("_", " ") for column in columns]]
    lines += [[",".join(listed(row.get(column, ""))) for column in columns] for row in rows]
    return "".join("\t".join(cells).rstrip("\t") + "\n" for cells in lines)


def listed(value):
    return value if isinstance(value, list) else [value]


def elements(row, *plain):
    shipping = "<g:shipping><g:price>4.95 EUR</g:price></g:shipping>"
    tags = [(name if name in plain else f"g:{name}", listed(value)) for name, value in row.items()]
    return shipping + "".join(f"<{tag}>{each}</{tag}>" for tag, values in tags for each in values)


def as_rss(rows):
    items = "".join(f"<item>{elements(row, 'title', 'link')}</item>" for row in rows)
    channel = f"<channel><title>Shop</title>{items}</channel>"
    return f'<?xml version="1.0"?><rss xmlns:g="http://base.google.com/ns/1.0">{channel}</rss>'


def as_atom(rows):
    entries = "".join(f"<entry><id>tag:1</id>{elements(row, 'title')}</entry>" for row in rows)
    entries = entries.replace("<g:link>", '<link href="').replace("</g:link>", '"/>')
    spaces = 'xmlns="http://www.w3.org/2005/Atom" xmlns:g="http://base.google.com/ns/1.0"'
    return f"<feed {spaces}>{entries}</feed>"


@pytest.mark.parametrize("write", [as_tsv, as_rss, as_atom])
def test_google_merchant(write):
    items, problems = products(write(MERCHANT))
    shirt = items["T"]
    assert (shirt.title, shirt.url) == ('"Best" shirt, 24" wide', "https://g.example/t")
    assert (shirt.price, shirt.currency, shirt.in_stock) == (999, "USD", True)
    assert [each.removeprefix("https://g.example/") for each in shirt.pictures] == [
        *("s.jpg", "m.jpg"),
        *("c_fit,w_9/1.jpg", "2"),
    ]
    assert shirt.fields == {"brand": "Acme"}
    assert [(each["id"], each["size"], each["price"]) for each in shirt.variants] == [
        ("T-S", "S", 999),
        ("T-M", "M", 1100),
    ]
    assert (items["OLD"].published, problems) == (False, [])


def test_xml_that_is_cut_off_or_declares_entities_is_refused():
    feed = as_rss(MERCHANT)
    with pytest.raises(SourceError, match="cut off"):
        products(feed[: feed.rindex("<item>")])
    with pytest.raises(SourceError, match="entities"):
        products(feed.replace("<rss", '<!DOCTYPE rss [<!ENTITY a "b">]><rss'))


def test_json_lines():
    records = [
        {"sku": 7, "name": "Mug\ud800", "price": 1.125, "images": [{"src": "a.jpg"}, {"src": "b"}]},
        {"sku": 8, "available": False, "published": False, "images": [{"src": "c.jpg"}]},
    ]
    text = "\n".join(map(json.dumps, records))
    items, _ = products(text, image_columns=["images.src"])
    assert (items["7"].title, items["7"].price) == ("Mug?", 1.125)
    assert items["7"].pictures == ["a.jpg", "b"]
    assert (items["8"].in_stock, items["8"].published) == (False, False)
    with pytest.raises(SourceError, match="Line 2 is cut off"):
        products(text[:-5], image_columns=["images.src"])


@pytest.mark.parametrize(
    ("cells", "prices"),
    [
        (["1.299 €", "9,50 €"], [1299, 9.5]),
        (["£1,299", "£9.50"], [1299, 9.5]),
        (["1 299,00 kr", "CHF 1'299.50", "0"], [1299, 1299.5, 0]),
        (["1,299", "12"], [None, 12]),
        (["on request", "-5", "#DIV/0!", "2 for 5"], [None] * 4),
        (["1.2E+03", "\uff18\uff0e\uff15", "12€99"], [1200, 8.5, 12.99]),
    ],
)
def test_prices_are_read_a_column_at_a_time(cells, prices):
    rows = [{"Code": n, "Photo": "a.jpg", "Price": cell} for n, cell in enumerate(cells)]
    items, problems = products(table(*rows), image_columns=["photo"], key_column="code")
    assert [item.price for item in items.values()] == prices
    assert len(problems) == prices.count(None)


PATHS = st.sampled_from(["a.jpg", "w_3,h_4/a.jpg", "a,b", "l_x.png,w_3/a", "i?s=1,2;3", "a b.png"])


@given(st.lists(PATHS, min_size=1, max_size=4), st.sampled_from([",", ", ", ";", " | ", "\n", " "]))
def test_a_list_of_urls_is_split_only_between_them(paths, separator):
    urls = [f"https://cdn.example/{path}" for path in paths]
    assert picture_list(separator.join(urls)) == urls
    assert picture_list(", ".join(url.replace(",", "\\,") for url in urls)) == urls


@given(st.data())
def test_damage_gives_products_or_a_clear_error(data):
    whole = data.draw(st.sampled_from([OLD_SHOPIFY + SHOPIFY_ROWS, WOOCOMMERCE, as_tsv(MERCHANT)]))
    place = data.draw(st.integers(0, len(whole)))
    noise = data.draw(st.text('",\t\n\0<{.9é', max_size=3))
    try:
        items, _ = products(whole[:place] + noise + whole[place + data.draw(st.integers(0, 200)) :])
    except SourceError as error:
        items = str(error)
    assert items
