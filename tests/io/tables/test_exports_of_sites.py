"""Invented files in the forms that shops' software and public data sets have."""

import pytest

from foldin.errors import InputError
from foldin.io.tables import ReadOptions, rating_table
from foldin.io.tables.export import events_frame
from foldin.io.tables.sources import text as text_module
from tests.io.tables.samples import details, read

DAY = 86400
LOGS = {
    "Shopify, with a guest": (
        "Name,Email,Lineitem quantity,Lineitem sku\n#1001,a@x,2,MUG\n#1002,,1,POT\n",
        [("a@x", "MUG", "purchase", 2, None), ("guest:#1002", "POT", "purchase", 1, None)],
    ),
    "Shopify, with no SKUs": (
        "Name,Email,Lineitem quantity,Lineitem name,Lineitem sku\n#1001,a@x,2,Mug,\n",
        [("a@x", "Mug", "purchase", 2, None)],
    ),
    "WooCommerce, which numbers an order's lines": (
        "Order Number,Email (Billing),SKU,Item #,Quantity\n7,a,MUG,1,2\n8,b,POT,1,1\n",
        [("a", "MUG", "purchase", 2, None), ("b", "POT", "purchase", 1, None)],
    ),
    "Magento, which numbers all lines": (
        "item_id,order_id,product_id,customer_id,qty_ordered\n4,7,55,a,2\n5,8,55,b,1\n",
        [("a", 55, "purchase", 2, None), ("b", 55, "purchase", 1, None)],
    ),
    "an item_id that is no line's number": (
        "item_id,order_id,sku,customer_id,qty\n9,7,X,a,2\n4,8,Y,b,1\n",
        [("a", 9, "purchase", 2, None), ("b", 4, "purchase", 1, None)],
    ),
    "GA4": (
        "event_name,user_id,user_pseudo_id,item_id\nview_item,,1.20,A\npurchase,u,1.3,A\n",
        [("guest:1.20", "A", "view_item", 1, None), ("u", "A", "purchase", 1, None)],
    ),
    "GA4's reports": (
        "event_name,user_id,session_id,item_id\nview,(not set),1,A\nview,u,2,A\n",
        [("guest:1", "A", "view", 1, None), ("u", "A", "view", 1, None)],
    ),
    "orders that were undone": (
        "customer,sku,qty,Order Status\na,x,2,wc-refunded\na,y,1,Shipped\na,z,1,Cancelled\n",
        [("a", item, "purchase", n, None) for item, n in zip("xyz", (-2, 1, -1), strict=True)],
    ),
    "a type of product": (
        "customer,product,type,quantity\na,x,Shoes,2\n",
        [("a", "x", "purchase", 2, None)],
    ),
    "Steam's plays": ('1,"Hex, II",play,27.5,0\n', [(1, "Hex, II", "play", 27.5, None)]),
    "Steam's reviews": (
        "app_id,is_recommended,hours,author.steamid\n5,false,36.3,7\n",
        [(7, 5, "rating", 0, None)],
    ),
    "Jester's doubled tabs": ("1\t\t5\t\t-0.25\n", [(1, 5, "rating", -0.25, None)]),
    "Netflix with no dates": (
        "1:\r\n8,3\r\n2:\r\n8,4\r\n",
        [(8, 1, "rating", 3, None), (8, 2, "rating", 4, None)],
    ),
    "Goodreads' times": (
        "user_id,book_id,rating,date_added\na,x,4,Thu Jan 01 17:00:00 -0700 1970\n",
        [("a", "x", "rating", 4, DAY)],
    ),
    "the date of a rating": (
        "id_usuario,id_filme,nota,data_avaliacao\na,x,3,1970-01-02\n",
        [("a", "x", "rating", 3, DAY)],
    ),
    "the date of a purchase": (
        "cliente,producto,cantidad,fecha_compra\na,x,3,1970-01-02\n",
        [("a", "x", "purchase", 3, DAY)],
    ),
    "comments with a percent sign": ("% bip\n% 3 3\n1 2 3\n", [(1, 2, "rating", 3, None)]),
}


@pytest.mark.parametrize("form", LOGS)
def test_a_log_needs_no_option(saved, form):
    content, expected = LOGS[form]
    assert events_frame(rating_table(saved(content))).rows() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2014-04-07,5\n1,2014-04-08,6\n", "column 2 holds dates"),
        ("".join(f"{n},{n % 3},{300 - n}\n" for n in range(9)), "numbers the rows.*--ignore"),
        ("".join(f"{n},a,4,{n * 30}\n" for n in range(9)), "numbers the rows.*--ignore"),
        ("a,x,-7.5\na,y,99\nb,x,8\nb,y,99\n", "rating 99 beside -7.5 to 8.*--unrated"),
        ("customer,product\na,\"['tea', 'jam']\"\n", "--baskets"),
        ('order_id,items\n7,"tea, jam"\n', "--baskets"),
    ],
)
def test_what_would_be_misread_gets_a_message(saved, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


@pytest.mark.parametrize(("orders", "users"), [(3, 2), (30, 31)])
def test_customer_0_is_the_guests_if_far_busier_than_any_other(saved, orders, users):
    rows = "".join(f"{n},0,x\n" for n in range(orders))
    table = rating_table(saved(f"order_id,customer_id,sku\n{rows}99,7,x\n"))
    assert len(table.users.distinct) == users


def test_99_is_a_rating_among_others_of_its_size(saved):
    assert len(read(saved("a,x,20\na,y,99\nb,x,75\n"))) == 3


@pytest.mark.parametrize(
    "content",
    [
        "beer,wine\nwine\n",
        "Item(s),Item 1,Item 2\n2,beer,wine\n1,wine,\n",
        "beer,wine,oats\nTrue,True,False\nFalse,True,False\n",
        ",0,1\n0,beer,wine\n1,wine,\n",
        ",beer,wine\n0,1,1\n1,0,1\n",
        "order_id,total,products\n7,9.5,\"['beer', 'wine']\"\n8,4,\"['wine']\"\n",
        "date,customer,item 1,item 2\n2024-01-01,a,beer,wine\n2024-01-01,b,wine,\n",
    ],
)
def test_only_a_baskets_items_are_items(saved, content):
    users, items, *_ = zip(*read(saved(content), baskets=True), strict=True)
    assert items == ("beer", "wine", "wine")
    assert users[0] == users[1] != users[2]


def test_a_basket_may_be_a_list_in_a_cell():
    rows = [{"customer": "a", "items": ["tea, green", "jam"]}]
    assert read(rows, baskets=True) == [("a", "tea, green"), ("a", "jam")]


def test_a_forms_number_times_address_and_mean_are_no_items(saved):
    path = saved("ID,Start time,Email,Name,Heat,Time,Mean\n1,1970-01-02,a@x,Ann,4,2,3\n")
    assert read(path, wide=True, user="Name") == [("Ann", "Heat", 4, DAY), ("Ann", "Time", 2, DAY)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"ISBN";"Title"\n"1";"A \\"B; C\\""\n', {"title": 'A "B; C"'}),
        ('id,title\n1,"6\\"" pan"\n', {"title": '6\\" pan'}),
        ("tconst\tendYear\tgenres\n1\t\\N\t\\N\n", {"endYear": None, "genres": None}),
        (
            "id,genres\n1,\"[{'id': 3, 'name': 'War'}, {'id': 5, 'name': 'Noir'}]\"\n",
            {"genres": ("War", "Noir")},
        ),
    ],
)
def test_details_are_read_as_databases_and_pandas_write_them(saved, content, expected):
    assert details(saved(content)) == {1: expected}


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("a{n},x,2024-01-02\n", {}),
        ("a{n};x;1.200;20240102\n", {"amount": 3, "timestamp": 4, "date_format": "%Y%m%d"}),
        ("Name,Year,Rating\nDune,20{n:02},4\n", {"as_user": "me"}),
        ("{n}{n}7,0{n},4.5,1600000000\n", {}),
    ],
)
def test_a_file_in_many_blocks_reads_as_in_one(saved, monkeypatch, line, options):
    path = saved("".join(line.format(n=n % 12) for n in range(90)))
    whole = events_frame(rating_table(path, ReadOptions(**options)))
    monkeypatch.setattr(text_module, "BLOCK_BYTES", 100)
    assert events_frame(rating_table(path, ReadOptions(**options))).equals(whole)
