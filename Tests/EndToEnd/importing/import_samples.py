"""A small export in each manager's layout, with the records that it stands for. All of it is made up."""

import base64
import csv
import io
import json

from EndToEnd.support.harness import PASSWORD


def table(rows, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | options).writerows(rows)
    return text.getvalue()


def records(vault):
    """Everything in the vault. A value is text or, if it is not UTF-8, bytes."""
    lines = vault.run("export", "--with", "recovery", secret=vault.recovery_key).stdout.splitlines()
    found = {
        record["name"]: {
            field: value if isinstance(value, str) else base64.b64decode(value["base64"])
            for field, value in record["fields"].items()
        }
        for record in map(json.loads, lines)
    }
    assert len(found) == len(lines)
    return found


def take(vault, contents, *options):
    """Imports a file, and returns the report."""
    return vault.json("import", vault.file(contents), *options)


def counts(report):
    return tuple(report[key] for key in ("added", "renamed", "alreadyPresent", "repeated"))


BITWARDEN_JSON = {
    "encrypted": False,
    "items": [
        {
            "passwordHistory": [{"lastUsedDate": "2024-01-02T03:04:05.000Z", "password": "older"}],
            "fields": [
                {"name": "password", "value": "a custom one", "type": 1, "linkedId": None},
                {"name": "PIN", "value": "007", "type": 1},
                {"name": None, "value": None, "type": 0},
            ],
            "folderId": "f1",
            "type": 1,
            "name": "Mail",
            "notes": "one\r\ntwo 🔑",
            "login": {
                "uris": [{"match": None, "uri": "https://mail.example"}, {"match": 3, "uri": "https://m.example"}],
                "username": "me",
                "password": " =1+1 ",
                "totp": "JBSWY3DPEHPK3PXP",
                "fido2Credentials": [{"keyValue": "c2VjcmV0"}],
            },
            "collectionIds": None,
        },
        {"folderId": None, "name": "Diary", "notes": "dear", "favorite": True, "secureNote": {"type": 0}},
        {"name": "Card", "collectionIds": ["c1", "c2"], "card": {"number": "4111111111111111", "code": "007"}},
        {"name": "Me", "identity": {"title": "Dr", "username": "id", "middleName": None}},
        {"name": "Server", "sshKey": {"privateKey": "line 1\nline 2\n", "publicKey": "ssh-ed25519 AAAA"}},
    ],
    "folders": [{"id": "f1", "name": "Work/Post"}],
    "collections": [{"id": "c1", "name": "Money"}, {"id": "c2", "name": "Shared"}],
}

SAMPLES = {
    "Bitwarden JSON": (
        json.dumps(BITWARDEN_JSON, indent=2),
        {
            "Work/Post/Mail": {
                "username": "me",
                "password": " =1+1 ",
                "url": "https://mail.example",
                "url (2)": "https://m.example",
                "login.uris.2.match": "3",
                "totp": "JBSWY3DPEHPK3PXP",
                "notes": "one\r\ntwo 🔑",
                "password (2)": "a custom one",
                "PIN": "007",
                "untitled": "",
                "type": "1",
                "passwordHistory.1.password": "older",
                "passwordHistory.1.lastUsedDate": "2024-01-02T03:04:05.000Z",
                "login.fido2Credentials.1.keyValue": "c2VjcmV0",
            },
            "Diary": {"notes": "dear", "favorite": "true", "secureNote.type": "0"},
            "Money/Card": {
                "card.number": "4111111111111111",
                "card.code": "007",
                "collection": "Money",
                "collection (2)": "Shared",
            },
            "Me": {"identity.title": "Dr", "identity.username": "id"},
            "Server": {"sshKey.privateKey": "line 1\nline 2\n", "sshKey.publicKey": "ssh-ed25519 AAAA"},
        },
    ),
    "Bitwarden CSV": (
        "folder,favorite,type,name,notes,fields,reprompt,login_uri,login_username,login_password,login_totp\n"
        'Work,1,login,Mail,,"PIN: 007\nPet: cat",0,"https://a.example/x,y,https://b.example,c.example",me,pw,SEED\n'
        ',,note,Diary,dear,"a: b: c",,,,,\n',
        {
            "Work/Mail": {
                "username": "me",
                "password": "pw",
                "url": "https://a.example/x,y",
                "url (2)": "https://b.example",
                "url (3)": "c.example",
                "totp": "SEED",
                "favorite": "1",
                "type": "login",
                "reprompt": "0",
                "fields": "PIN: 007\nPet: cat",
                "PIN": "007",
                "Pet": "cat",
            },
            "Diary": {"notes": "dear", "type": "note", "fields": "a: b: c"},
        },
    ),
    "KeePassXC CSV": (
        '"Group","Title","Username","Password","URL","Notes","TOTP","Icon","Last Modified","Created"\n'
        '"Root","Top","me","p""w","","","otpauth://totp/x?secret=AA","0","2024-01-02T03:04:05Z",""\n'
        '"Root/Web/Root","Forum","","pw","forum.example","a\nb","","","",""\n',
        {
            "Top": {
                "username": "me",
                "password": 'p"w',
                "totp": "otpauth://totp/x?secret=AA",
                "icon": "0",
                "last modified": "2024-01-02T03:04:05Z",
            },
            "Web/Root/Forum": {"password": "pw", "url": "forum.example", "notes": "a\nb"},
        },
    ),
    "Chrome CSV": (
        "name,url,username,password,note\n"
        "shop.example,https://shop.example/in,me,007,hi\n"
        ",android://aGFzaA==@org.example.app/,me,pw,\n",
        {
            "shop.example": {"url": "https://shop.example/in", "username": "me", "password": "007", "notes": "hi"},
            "org.example.app": {"url": "android://aGFzaA==@org.example.app/", "username": "me", "password": "pw"},
        },
    ),
    "Firefox CSV": (
        '"url","username","password","httpRealm","formActionOrigin","guid","timeCreated"\r\n'
        '"https://Shop.example:8443","me","pw",,"","{1}","1700000000000"\r\n'
        '"http://me:hidden@[::1]:631","you","pw2","Printers",,"{2}",""',
        {
            "shop.example": {
                "url": "https://Shop.example:8443",
                "username": "me",
                "password": "pw",
                "guid": "{1}",
                "timecreated": "1700000000000",
            },
            "[::1]": {
                "url": "http://me:hidden@[::1]:631",
                "username": "you",
                "password": "pw2",
                "httprealm": "Printers",
                "guid": "{2}",
            },
        },
    ),
    "1Password CSV": (
        "Title,Url,Username,Password,OTPAuth,Favorite,Archived,Tags,Notes\nBank,bank.example,me,pw,SEED,,false,a;b,hi\n",
        {
            "Bank": {
                "url": "bank.example",
                "username": "me",
                "password": "pw",
                "totp": "SEED",
                "archived": "false",
                "tags": "a;b",
                "notes": "hi",
            }
        },
    ),
    "1Password CSV, older": (
        '"UUID","TITLE","USERNAME","PASSWORD","URL","URLS","EMAIL","notesPlain"\n"u1","Bank","me","pw","a","b","c","d"\n',
        {
            "Bank": {
                "uuid": "u1",
                "username": "me",
                "password": "pw",
                "url": "a",
                "urls": "b",
                "email": "c",
                "notes": "d",
            }
        },
    ),
    "LastPass CSV": (
        "url,username,password,totp,extra,name,grouping,fav\n"
        "https://shop.example,me,pw,,hi,Shop,Home\\Buying,1\n"
        'http://sn,,,,"NoteType:Server\nHostname:h",Rack,(none),\n',
        {
            "Home/Buying/Shop": {
                "url": "https://shop.example",
                "username": "me",
                "password": "pw",
                "notes": "hi",
                "fav": "1",
            },
            "Rack": {"notes": "NoteType:Server\nHostname:h"},
        },
    ),
    "CSV": (
        f"Site,E-mail,Pass word,Extra,,Extra,Password\nhttps://a.example/in,me,{PASSWORD},1,2,3,4\n",
        {
            "a.example": {
                "url": "https://a.example/in",
                "username": "me",
                "password": PASSWORD,
                "extra": "1",
                "column 5": "2",
                "extra (2)": "3",
                "password (2)": "4",
            }
        },
    ),
}
