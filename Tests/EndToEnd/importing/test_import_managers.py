"""Each manager's own conventions are undone in its files, and in no other's."""

import csv
import json

import pytest

from EndToEnd.importing.import_samples import counts, records, table, take
from EndToEnd.tools.fill_rig import helper, offered, save

CHROME = ["name", "url", "username", "password"]
KEEPASS = '"Account","Login Name","Password","Web Site","Comments"\r\n'
KEEPASSXC = ["Group", "Title", "Username", "Password", "URL", "Notes"]
LASTPASS = ["url", "username", "password", "extra", "name", "grouping", "fav"]
PROTON = ["type", "name", "url", "email", "username", "password", "note", "totp", "createTime", "modifyTime", "vault"]
SITE = "https://a.example/"


def filled(vault, url=SITE):
    return [(match["username"], match["password"]) for match in vault.json("fill", url)["matches"]]


def said(report):
    return " ".join(report["notes"])


def bitwarden(*items):
    return json.dumps({"encrypted": False, "items": [{"type": 1} | item for item in items]})


ENPASS = [
    ["Door code", "left, then right"],
    ["Mail", "Username", "ann", "E-mail", "", "*Password", 'a,"b', "Website", SITE, "*PIN", "007", "a note"],
    ["Shop", "Website", "https://b.example", "*Password", "Password", "E-mail", "ann@b.example", "Username", ""],
]
ENPASS_RECORDS = {
    "Door code": {"notes": "left, then right"},
    "Mail": {"username": "ann", "password": 'a,"b', "url": SITE, "PIN": "007", "notes": "a note"},
    "Shop": {"url": "https://b.example", "password": "Password", "email": "ann@b.example", "username": "ann@b.example"},
}


def test_enpass_rows_are_read_as_labels_and_values_however_they_were_saved(vault):
    assert take(vault, table(ENPASS, quoting=csv.QUOTE_ALL))["format"] == "Enpass CSV"
    assert records(vault) == ENPASS_RECORDS
    legend = ["Title", "Field", "Value", "Field", "Value", ".........", "Note"]
    padded = [row + [""] * (12 - len(row)) for row in ENPASS]
    for file in [
        table(ENPASS[::-1]),
        table([legend, *ENPASS]),
        "sep=;\n" + table(ENPASS, delimiter=";"),
        table(padded),
        table([[*row, ""] for row in ENPASS]),
        table([[*row, ""] for row in ENPASS], quoting=csv.QUOTE_ALL),
        f"```csv\n{table(ENPASS)}```\n",
    ]:
        assert counts(take(vault, file)) == (0, 0, 3, 0), file
    assert "only a title" in said(take(vault, "My passwords\n" + table(ENPASS)))


@pytest.mark.parametrize("title", ["Router", "Site"])
@pytest.mark.parametrize("label", ["Password", "*Password"])
def test_enpass_rows_with_no_address_are_no_header(vault, title, label):
    take(vault, table([[title, "Username", "root", label, "one"], ["Switch", "Username", "user", label, "two"]]))
    assert records(vault) == {
        title: {"username": "root", "password": "one"},
        "Switch": {"username": "user", "password": "two"},
    }


@pytest.mark.parametrize("delimiter", [";", "\t", "|"])
@pytest.mark.parametrize("more", [[], ["Website", SITE]])
def test_pairs_in_a_note_below_a_header_are_only_text(vault, delimiter, more):
    note = "Pasted:\n" + delimiter.join(["Router", "Username", "root", "Password", "one", *more]) + "\nend"
    take(vault, table([["title", "password", "notes"], ["Mail", "pw", note]]))
    assert records(vault) == {"Mail": {"password": "pw", "notes": note}}


@pytest.mark.parametrize("outer, inner", [",;", ";,", ",\t"])
@pytest.mark.parametrize("pasted", [["user", "password"], ["Router", "Username", "root", "Website", SITE, "*PIN", "1"]])
def test_a_header_or_pairs_in_an_enpass_note_are_only_text(vault, outer, inner, pasted):
    line = inner.join(pasted)
    expected = {}
    for number, note in enumerate([line, f"Pasted:\n{line}\n", "Pasted:\n" + f"{line}\n" * 9 + "end"]):
        login = [f"Mail {number}", "Username", "ann", "Password", "pw", "Website", SITE]
        take(vault, table([[f"Servers {number}", note], login, [f"Door {number}", "\nleft"]], delimiter=outer))
        expected[f"Servers {number}"] = {"notes": note}
        expected[f"Mail {number}"] = {"username": "ann", "password": "pw", "url": SITE}
        expected[f"Door {number}"] = {"notes": "\nleft"}
    assert records(vault) == expected


def test_the_label_of_an_empty_last_enpass_field_is_no_note(vault):
    take(vault, table([["Mail", "Username", "ann", "*Password", "pw", "Security answer", ""], ["Door", "1234"]]))
    assert records(vault) == {"Mail": {"username": "ann", "password": "pw"}, "Door": {"notes": "1234"}}


def test_an_empty_security_answer_that_ends_every_enpass_row_is_no_note(vault):
    login = ["Username", "ann", "*Password", "pw", "*Security answer", ""]
    report = take(vault, table([["Mail", *login], ["Shop", "Phone", "", *login]], quoting=csv.QUOTE_ALL))
    assert records(vault) == dict.fromkeys(["Mail", "Shop"], {"username": "ann", "password": "pw"})
    assert "label" not in said(report)


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
@pytest.mark.parametrize("heading", ["", "My passwords\n", "Door,1234\n", "Title,Field,Value,Field,Value\n"])
def test_an_enpass_note_before_an_empty_cell_is_kept_and_reported(vault, quoting, heading):
    report = take(vault, heading + table([["Mail", "Website", SITE, "*Password", "pw", "a note", ""]], quoting=quoting))
    assert records(vault)["Mail"] == {"url": SITE, "password": "pw", "notes": "a note"}
    assert "may be only the label" in said(report)


def test_a_usual_label_that_ends_an_enpass_row_is_kept_and_reported(vault):
    report = take(vault, table([["Mail", "Website", SITE, "*Password", "pw", "Username"]]))
    assert records(vault) == {"Mail": {"url": SITE, "password": "pw", "notes": "Username"}}
    assert "may be only the label" in said(report)


def test_a_long_enpass_file_that_a_spreadsheet_padded_keeps_its_notes(vault):
    note = "n" * 10_000
    rows = [[f"Mail {number}", "Website", SITE, "*Password", "pw", note, "", ""] for number in range(30)]
    take(vault, table(rows))
    assert records(vault) == {row[0]: {"url": SITE, "password": "pw", "notes": note} for row in rows}


def test_a_row_that_may_be_a_header_or_pairs_is_refused_and_a_plain_header_is_not(vault):
    doubtful = table([["Router", "Username", "root", "Password", "one"], ["Door code", "1234"]])
    assert "Enpass" in vault.fails("badInput", "import", vault.file(doubtful))["message"]
    take(vault, table([["No", "Username", "Team", "Password", "Phone"], ["1", "ann", "red", "pw", "2"]]))
    assert records(vault) == {"untitled": {"no": "1", "username": "ann", "team": "red", "password": "pw", "phone": "2"}}


@pytest.mark.parametrize(
    "document, words",
    [
        ({"folders": [{"title": "A"}], "items": [{"category": "login", "title": "a", "fields": []}]}, "Enpass"),
        ({"folders": [], "items": [{"type": "website_password", "name": "a", "urlfilter": "a.example"}]}, "Psono"),
        ({"encrypted": False, "vaults": {"1": {"items": []}}}, "Proton Pass"),
        ({"AUTHENTIFIANT": []}, "Dashlane"),
        ({"items": [{"type": 1, "name": "a", "password": "pw"}]}, "not Bitwarden's"),
        ({"items": [{"type": 1, "name": "a", "data": {"user": "ann", "pass": "pw"}}]}, "not Bitwarden's"),
        ({"items": [{"name": "a", "login": "ann", "pass": "pw"}]}, "not Bitwarden's"),
        ({"items": [{"type": 1, "login": {}}, "text"]}, "not Bitwarden's"),
    ],
)
def test_json_is_bitwardens_only_if_its_items_are(vault, document, words):
    assert words in vault.fails("badInput", "import", vault.file(json.dumps(document)))["message"]
    assert vault.run("ls").stdout == b""


def test_keepass_escapes_are_undone_in_every_column(vault):
    rows = r'"A \"b\"","HQ\\ann","\\\\\",\"\\","https://a.example/","C:\\new"' + "\r\n"
    assert take(vault, KEEPASS + rows)["format"] == "KeePass CSV"
    assert records(vault) == {
        'A "b"': {"username": r"HQ\ann", "password": '\\\\","\\', "url": SITE, "notes": r"C:\new"}
    }


def test_keepass_escapes_are_undone_beside_a_column_that_was_added(vault):
    take(vault, KEEPASS.replace("\r", ",Checked\r") + r'"a","HQ\\ann","p\\w","https://a.example/","",yes')
    assert filled(vault) == [(r"HQ\ann", r"p\w")]


def test_keepass_header_over_ordinary_quoting_is_read_plainly_and_a_mixture_is_refused(vault):
    plain = r'"a","HQ\ann","p""w","https://a.example/",""' + "\r\n"
    mixed = KEEPASS + r'"b","HQ\\bob","pw","",""' + "\r\n" + plain
    assert vault.fails("badInput", "import", vault.file(mixed))["message"].startswith("Line 3 ")
    take(vault, KEEPASS + plain)
    assert filled(vault) == [(r"HQ\ann", 'p"w')]


@pytest.mark.parametrize("text", ["{REF:P@I:" + "AB" * 16 + "}", "x{ref:p@t:Mail}1", "{S:pin}"])
def test_a_keepass_reference_is_never_given_as_a_password(vault, text):
    for file in [table([KEEPASSXC, ["Root", "a", "ann", text, SITE, ""]]), KEEPASS + f'"b","ann","{text}","{SITE}",""']:
        assert "reference" in said(take(vault, file))
    assert filled(vault) == [("ann", None)] * 2
    assert records(vault)["a"]["unresolved password"] == text
    assert said(take(vault, table([KEEPASSXC, ["Root", "c", "ann", "{REF}{x}", "", ""]]))) == ""


def test_lastpass_entities_are_decoded_once_unless_the_file_is_not_escaped(vault):
    report = take(vault, table([LASTPASS, [SITE + "?a&amp;b", "ann", "&lt;&amp;amp;&gt;", "", "R&amp;D", "", ""]]))
    assert "&amp;" in said(report)
    assert records(vault) == {
        "R&D": {
            "url": SITE + "?a&b",
            "username": "ann",
            "password": "<&amp;>",
            "password as exported": "&lt;&amp;amp;&gt;",
        }
    }
    assert "&amp;" in said(take(vault, table([LASTPASS, [SITE + "?a&b", "bob", "x&amp;y", "", "raw", "", ""]])))
    assert vault.get("raw") == b"x&amp;y"


def test_no_managers_conventions_touch_anothers_file(vault):
    passwords = [r"a\\b\"", "a&amp;b", "'@a", "''a", "{REF:P@T:Mail}"]
    for header in [CHROME, ["title", "url", "login", "pwd"]]:
        rows = [[f"{header[0]} {number}", SITE, "ann", password] for number, password in enumerate(passwords)]
        assert take(vault, table([header, *rows]))["notes"] == []
    assert filled(vault) == [("ann", password) for password in passwords * 2]


@pytest.mark.parametrize(
    "header",
    [
        "display_name,origin_url,username_value,password_value,password_element,username_element,action_url,icon_url",
        "Display_Name,Login_URLs,Login_Username,Login_Password,Login_URL_Match_Rules",
        "Secret Name,Secret URL,Account Username,Account Password,Password Hint,Last Login",
        "Password Name,Password URL,Username or e-mail,Password (required),Old Password",
        "Entry Title,Site URL,Router Username,Router Password,Previous Password,Support URL",
    ],
)
def test_the_usual_word_is_found_in_a_longer_header(vault, header):
    columns = header.split(",")
    rows = [columns, ["a", SITE, "ann", "pw"] + ["https://other.example"] * (len(columns) - 4)]
    take(vault, table(rows))
    assert counts(take(vault, table([row[::-1] for row in rows]))) == (0, 0, 1, 0)
    assert (offered(vault, SITE), filled(vault)) == (["a"], [("ann", "pw")])
    assert offered(vault, "https://other.example") == []


def test_a_file_with_no_clear_password_column_says_so(vault):
    report = take(vault, "title,username,Door Password,Safe Password\na,ann,1,2\n")
    assert "No column was taken for the password" in said(report) and "password" not in records(vault)["a"]


def test_zohos_packed_cell_gives_the_username_and_the_password(vault):
    header = ["Secret Name", "Secret URL", "SecretData", "Notes", "ChamberName"]
    take(vault, table([header, ["a", SITE, "SecretType:Web Account\nUser Name:ann\nPassword: p:w\n", "", "Work"]]))
    assert (offered(vault, SITE), filled(vault)) == (["Work/a"], [("ann", " p:w")])


def test_several_addresses_in_a_cell_are_each_filled(vault):
    b = "https://b.example/in"
    cells = {
        f"{SITE}, {b}": [SITE, b],
        f"{SITE},{b},c.example": [SITE, f"{b},c.example"],
        f"{SITE}\n{b}\n": [SITE, b],
        f"{SITE}; {b} {SITE}x,y": [SITE, b, f"{SITE}x,y"],
        "a.example,b.example/in, c.example": ["a.example", "b.example/in", "c.example"],
        f"{SITE}map/1,2;b.example": None,
        f"curl -u ann {b}": None,
        "ssh ann@a.example,b.example": None,
    }
    rows = [["login", number, cell, "", "ann", "pw", "", "", 1, 1, ""] for number, cell in enumerate(cells)]
    take(vault, table([PROTON, *rows]))
    found = records(vault)
    for number, (cell, addresses) in enumerate(cells.items()):
        assert [value for field, value in found[str(number)].items() if field.startswith("url")] == (
            addresses or [cell]
        )
    take(vault, table([CHROME, ["browser", f"{SITE}?from=x,{b}", "ann", "pw"]]))
    assert offered(vault, b) == ["0", "1", "2", "3", "4"]


def test_an_archived_entry_is_kept_and_is_not_filled(vault):
    login = {"uris": [{"uri": SITE}], "password": "old"}
    one_password = ["Title", "Url", "Password", "OTPAuth", "Archived"]
    for file in [
        table([one_password, ["a", SITE, "old", "", "TRUE"], ["live", SITE, "new", "", "false"]]),
        table([["name", "login_uri", "login_password", "archivedDate"], ["b", f"{SITE},{SITE}2", "old", "2025-01-02"]]),
        bitwarden({"name": "c", "login": login, "archivedDate": "2025-01-02T03:04:05.000Z"}),
    ]:
        assert "archived" in said(take(vault, file))
    assert filled(vault) == [(None, "new")]
    assert [name for name, fields in records(vault).items() if "unfilled url" in fields] == ["a", "b", "c"]


@pytest.mark.parametrize("last", ["RfFieldsV2", "Rf_fields"])
def test_roboform_keeps_its_form_fields_and_loses_its_apostrophes(vault, last):
    form = ["User ID$,,,txt,@ann", "Password$,,,pwd,'pw", "TOTP KEY$,,,txt,JBSWY3DPEHPK3PXP"]
    header = ["Name", "Url", "Login", "Pwd", "Note", "Folder", last]
    take(vault, table([header, ["a", SITE, "'@ann", "''pw", "", "/Work", *form], ["b", SITE, "'bob", "'", "", "", ""]]))
    assert filled(vault) == [("@ann", "'pw"), ("'bob", "'")]
    fields = records(vault)["Work/a"]
    assert [value for field, value in fields.items() if field.startswith(last.lower())] == form
    assert fields.get("totp") == ("JBSWY3DPEHPK3PXP" if last == "RfFieldsV2" else None)


def test_a_row_with_no_username_signs_in_with_its_email(vault):
    rows = [["login", name, SITE, "ann@a.example", name, "pw", "", "", 1, 1, ""] for name in ["", "bob"]]
    take(vault, table([PROTON, *rows]))
    assert filled(vault) == [("ann@a.example", "pw"), ("bob", "pw")]
    assert {fields["email"] for fields in records(vault).values()} == {"ann@a.example"}


RULES = {
    "host": (1, "https://www.a.example/in"),
    "prefix": (2, "https://www.a.example/app/"),
    "bare prefix": (2, "https://www.a.example"),
    "exact": (3, "https://www.a.example/app/in"),
    "pattern": (4, r"^https://(www|eu\d)\.a\.example/APP"),
    "loose pattern": (4, r"a\.example/x"),
    "endless pattern": (4, r"a\.example/(y+)+z"),
    "broken pattern": (4, r"a\.example/("),
    "never": (5, SITE),
    "unknown": (6, SITE),
}
PAGES = {
    "https://www.a.example/app/in": {"host", "prefix", "bare prefix", "exact", "pattern"},
    "https://www.a.example/app/in?x": {"host", "prefix", "bare prefix", "pattern"},
    "https://www.a.example/other": {"host", "bare prefix"},
    "https://www.a.example:8443/": {"bare prefix"},
    "https://eu1.a.example/app/in": {"pattern"},
    "https://a.example/x": {"loose pattern"},
    "https://a.example/" + "y" * 99 + "-z": set(),
    "http://a.example/x": set(),
    "http://www.a.example/app/in": set(),
    "https://www.a.example.b.example/": set(),
    "https://b.example/?a.example/x": set(),
}


def test_rule_25_bitwardens_match_rules_are_applied_and_never_widened(vault):
    items = [{"name": name, "login": {"uris": [{"match": match, "uri": uri}]}} for name, (match, uri) in RULES.items()]
    items.append({"name": "custom field", "login": {}, "fields": [{"name": "url", "value": SITE}]})
    assert "regular expression" in said(take(vault, bitwarden(*items)))
    for _ in range(2):
        assert {page: set(offered(vault, page)) for page in PAGES} == PAGES
        vault.run("rotate", "--with", "recovery", secret=vault.recovery_key)


def test_each_address_has_its_own_rule_and_git_obeys_it(vault):
    uris = [(3, None), (5, "https://n.example"), (3, SITE + "in"), (None, "b.example"), (1, "c.example")]
    login = {"uris": [{"match": match, "uri": uri} for match, uri in uris], "username": "ann", "password": "old"}
    take(vault, bitwarden({"name": "a", "login": login}))
    save(vault, "a", password="pw")
    pages = [SITE + "in", "https://www.b.example", "https://c.example", SITE, "https://www.c.example"]
    assert [offered(vault, page) for page in pages] == [["a"]] * 3 + [[]] * 2
    answers = [helper(vault, "get", f"protocol=https\nhost={host}.example\n") for host in "ac"]
    assert answers == ["", "username=ann\npassword=pw\n"]


def test_an_import_neither_changes_nor_forges_mortises_own_records(vault):
    name = "mortise/login-keyring"
    assert "imported/" in said(take(vault, "folder,title,password\nmortise,login-keyring,theirs\n"))
    assert take(vault, "title,password\n\x01mortise/login-keyring,hidden\n", "--dry-run")["renamings"] == [
        {"line": 2, "name": "imported/ mortise/login-keyring"}
    ]
    for password in ["mine", "another vault's"]:
        take(vault, json.dumps({"name": name, "fields": {"password": password}}))
    assert {name: fields["password"] for name, fields in records(vault).items()} == {
        f"imported/{name}": "theirs",
        name: "mine",
        f"{name} (2)": "another vault's",
    }


def test_rule_27_an_import_replaces_nothing_and_a_name_that_it_reuses_can_be_undone(vault):
    for name in ["kept", "removed"]:
        save(vault, name, password="mine")
    vault.run("rm", "removed")
    take(vault, "title,password\nkept,theirs\nremoved,theirs\n")
    assert [vault.get(name) for name in ["kept", "kept (2)", "removed"]] == [b"mine", b"theirs", b"theirs"]
    vault.run("undo", "removed")
    assert (vault.get("removed"), vault.get("removed", "--previous", "1")) == (b"mine", b"theirs")
