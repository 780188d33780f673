"""Every secret here is made up, and put together when the test runs."""

import base64
import json
import random
import re
import string
from contextlib import chdir

import pytest
from stdnum import iban, luhn, numdb

from rulesctl.testing import load_unsigned
from tests.support import Repo, cli

SECRET = "hun" + "ter2x"


@pytest.fixture(scope="module")
def masked(tmp_path_factory):
    with chdir(Repo(tmp_path_factory.mktemp("packs")).root):
        cli("init", "--pack=secrets", "--pack=personal-data", status=0)
        bundle = load_unsigned()
    return lambda output: bundle.evaluate("read", {}, output=output).output


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


LABELLED = r"""
DB_PASSWORD: §
  password: § # the old one
- POSTGRES_PASSWORD=§
export API_TOKEN="§"
client_secret = "§"
client_secret = '§'
password = §
aws_secret_access_key = §
spring.datasource.password=§
password: str = "§"
const apiKey = '§';
connect(user="a", password="§", port=1)
os.environ["API_KEY"] = "§"
'password' => '§',
log {'user': 'a', 'password': '§'} end
Authorization: Bearer §
curl -H "Authorization: Basic §" -H 'X-Api-Key: §' -u me:§ host
headers = {'Authorization': 'Bearer §'}
postgresql://app:§@db.example/orders
redis://:§@cache:6379
https://a.example/?access_token=§&page=2
Server=db;Password=§;User Id=sa
Driver=x;Uid=sa;Pwd=§;
AccountName=a;AccountKey=§;EndpointSuffix=core
mysql --password=§ --host db
mysql -u root -p§ orders
machine a.example login me password §
const password = `§`;
login --password § --host db
//registry.example/:_authToken=§
<password>§</password>
ENV DB_PASSWORD §
PASSWORD_PROD=§
API_KEY_2=§
<add key="Password" value="§"/>
define('DB_PASSWORD', '§');
CREATE USER app WITH PASSWORD '§';
"A=1\nDB_PASSWORD=§\nB=2"
print("{\"password\": \"§\"}")
""".strip().splitlines()
LABELLED += [
    "\x1b[31mDB_PASSWORD\x1b[0m=§\x1b[0m",
    "password: |\n  §\nuser: a",
    "- name: DB_PASSWORD\n  value: §\n",
    "[db]\r\npassword = §\r\nuser = a\r\n",
    "     3\tpassword = §\n",
]


@pytest.mark.parametrize("line", LABELLED)
def test_a_labelled_secret_goes_and_all_around_it_stays(masked, line):
    for secret in (SECRET, "x", noise(30) + "=="):
        given, expected = line.replace("§", secret), line.replace("§", "[secret]")
        assert masked(given) == expected
        assert masked(expected) == expected
        records = masked("\n".join([json.dumps({"log": given, "n": 1})] * 2))
        assert [json.loads(each) for each in records.splitlines()] == [{"log": expected, "n": 1}] * 2


@pytest.mark.parametrize(
    "secret", ["p@ss;w0rd&!", "a(b9", "$2b$12$abc", "it's4me", "correct horse", "12345", "(x9!", "-x9", "int.x9"]
)
@pytest.mark.parametrize("line", ["DB_PASSWORD=§\nA=1", "DB_PASSWORD: §\nA: 1", 'password = "§"'])
def test_a_password_may_hold_signs(masked, line, secret):
    assert masked(line.replace("§", secret)) == line.replace("§", "[secret]")


@pytest.mark.parametrize("wrap", [lambda value: value, json.dumps, lambda value: f"got {json.dumps(value)} back"])
def test_a_field_is_known_by_its_key(masked, wrap):
    def record(secret):
        return {
            "headers": {"Authorization": f"Bearer {secret}", "X-Api-Key": secret},
            "db": {"password": secret, "clientSecret": [secret], "user": "app"},
            "env": [{"name": "DB_PASSWORD", "value": secret}, {"name": "HOME", "value": "/app"}],
            "schema": {"password": {"type": "string"}, "next_page_token": noise(30), "token": "the", "PWD": "/app"},
        }

    left = masked(wrap(record(SECRET)))
    assert (json.loads(re.search("{.*}", left)[0]) if isinstance(left, str) else left) == record("[secret]")


@pytest.mark.parametrize(
    "text",
    r"""
TOKEN=reply.json()["access"]
TOKEN = os.environ["TOKEN"]
password = getpass("Password: ") + read("x")
connect(password=password, user=user)
login(password=self.password)
    self.password = password
api_key = API_KEY
password = new_password
api_key = key1
password: required
connect(address, authkey=authkey)
DB_PASSWORD: missing
tests_pass: 14
  DB_PASSWORD: dbPassword,
  password: string,
fetch(url, token=session_token)
Lexer(kind, token=word, line=1)
https://a.example/?page_token=abcdef&next_token=ghijkl
SORT_KEY=name
TLS_KEY=/etc/tls/key.pem
TOKEN=read(path()).strip()
TOKEN=await fetch_token()
    api_key=api_key
secret = b64 + salt
  password: user.password
password: SecretStr
    token: string
    password = value
unexpected token: comma
Cookie: theme=dark; lang=en
PUBLIC_KEY=0123456789abcdef0123
logo@2x.png pkg@v1.2.3-rc.beta
def login(user, password=None, api_key: str = ""):
    password: str
password: The password to use.
if password == "x":
url = "?password=" + quote(word) + "&a=1"
API_TOKEN=${FROM_THE_VAULT}
GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
Authorization: Bearer $TOKEN
postgres://app:${PASSWORD}@db/orders
https://docs.example:8443/a@b
PWD=/home/app max_tokens=100
task-management-for-the-whole-of-the-team
git clone git@host.example:a/b.git
0.4000000000000002 -12.4000000000000002 +51.5073509 4000000000000003
GB00 FAKE 0000 0000 0000 00
""".strip().splitlines(),
)
def test_code_and_lookalikes_stay(masked, text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "before", ["", "\x1b[32m", "\\u001b[1;32m", "KEY_", "a\\n", "a%3D", "é", "\x1b(B", "\x1b[1G", "\\u003d"]
)
def test_a_token_goes_after_anything(masked, before):
    starts = [
        "sk-ant-",
        "sk-",
        "sk_live_",
        "rk_prod_",
        "hf_",
        "ghp_",
        "glcbt-",
        "glpat-",
        "xoxo-",
        "npm_",
        "AIza",
        "ABSK",
    ]
    for token in [*(start + noise(40) for start in starts), "ABIA" + noise(16, string.ascii_uppercase)]:
        assert re.fullmatch(re.escape(before) + r"\[\w+ (key|token)\]\. Next", masked(f"{before}{token}. Next"))


def pem(kind="RSA PRIVATE KEY"):
    body = base64.encodebytes(random.Random(1).randbytes(57 * 4 + 10)).decode().split()
    return [f"-----BEGIN {kind}-----", *body, f"-----END {kind}-----"]


@pytest.mark.parametrize("form", ["{}", "+{}", "-{}", "   12\t{}", "12→{}", "id.pem:12:{}", '  "{}\\n"', "# {}"])
@pytest.mark.parametrize("part", [slice(None), slice(3), slice(-1)])
def test_a_private_key_goes_in_any_layout(masked, form, part):
    key = [form.format(line) for line in pem()[part]]
    lines = ["before it", *key, "and after it"]
    for output in (lines, "\n".join(lines), "\r\n".join(lines), json.dumps({"lines": lines})):
        left = str(masked(output))
        assert "before it" in left and "and after it" in left and "[private key]" in left
        assert not any(line[4:14] in left for line in pem()[1:5])
        assert part.stop or pem()[5][:10] not in left
    assert len(masked(lines)) == len(lines)


@pytest.mark.parametrize(
    "shape",
    [
        lambda secret: ["login", "--password", secret, "--host", "db"],
        lambda secret: [["Authorization", f"Bearer {secret}"], ["Accept", "text/html"]],
        lambda secret: {"Cookie": f"theme=dark; session={secret}", "token": secret},
        lambda secret: f"token={secret} MAPS_KEY={secret}",
    ],
)
def test_a_secret_is_known_by_what_stands_before_it(masked, shape):
    assert masked(shape("a1b2" + noise(16))) == shape("[secret]")


def test_only_the_key_goes(masked):
    first, *body, last = pem()
    for joint in (" ", "\\n", "\n"):
        assert masked(f"a {joint.join(pem())} b") == "a [private key] b"
    assert masked("\n".join([first, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES,00", "", *body, last])) == "[private key]"
    assert masked("\n".join([*body[2:], last, "b"])) == "[private key]\nb"
    certificate = "\n".join(pem("CERTIFICATE"))
    assert masked("\n".join([certificate, *pem(), certificate])) == f"{certificate}\n[private key]\n{certificate}"
    source = f'FIRST = "{first}"\nLAST = "{last}"\n\ndef read(): ...\n'
    assert masked(source) == source
    records = [{"log": f"{first}\n{body[0]}", "n": 1}, {"log": f"request {noise(40)}"}]
    left = masked("\n".join(map(json.dumps, records)))
    assert list(map(json.loads, left.splitlines())) == [{"log": "[private key]", "n": 1}, records[1]]


def test_the_iban_of_every_country_goes(masked):
    alphabets = {"n": string.digits, "a": string.ascii_uppercase, "c": string.ascii_uppercase + string.digits}
    countries = numdb.get("iban").prefixes
    assert len(countries) > 80
    for _, country, _, facts, _ in countries:
        account = "".join(noise(int(size), alphabets[kind]) for size, kind in re.findall(r"(\d+)!(.)", facts["bban"]))
        number = country + iban.calc_check_digits(f"{country}00{account}") + account
        for spelt in (number, iban.format(number), number.lower(), iban.format(number, "\xa0")):
            assert masked(f"Pay {spelt} EUR 12 now") == "Pay [iban] EUR 12 now"


CARDS = (
    "4:13 4:16 4:19 51:16 2221:16 2200:16 34:15 37:15 36:14 300:14 3528:16 3589:19"
    " 6011:16 644:16 62:19 6759:18 5018:12 9792:16 81:16"
)


@pytest.mark.parametrize("network", CARDS.split())
def test_a_card_of_every_network_goes_even_beside_other_digits(masked, network):
    start, length = network.split(":")
    number = start + noise(int(length) - len(start) - 1, string.digits)
    number += luhn.calc_check_digit(number)
    groups = re.findall(".{1,4}", number)
    for spelt in (number, " ".join(groups), "-".join(groups)):
        for text in ("§", "card_§.", "7,§,§,8", "12 § 12/28", "x\\n§"):
            assert masked(text.replace("§", spelt)) == text.replace("§", "[card number]")
        for text in ("4000 § 123", "§ 1228", "2024-§"):
            assert re.fullmatch(r"(4000 |2024-)?\[card number\]( 123| 1228)?", masked(text.replace("§", spelt)))


def test_an_at_sign_in_the_password_of_a_url_does_not_cost_the_host(masked):
    assert masked(f"mongodb://app:p@{SECRET}@db.example/a") == "mongodb://app:[secret]@db.example/a"


@pytest.mark.parametrize(
    "shape",
    [
        lambda secret: f"> Cookie: theme=dark; _app={secret}; lang=en\r\n> Accept: text/html",
        lambda secret: f"Set-Cookie: __Host-id={secret}; Path=/a/rather/long/path; Domain=shop.corp.example",
        lambda secret: f"curl -b 'remember={secret}' -H \"cookie: li_at={secret}\" host",
        lambda secret: f"headers = {{'Cookie': 'd={secret}'}}",
        lambda secret: {
            "cookie": f"a={secret}; b=1; c={secret}",
            "set-cookie": [f"a={secret}; Domain=shop.corp.example"],
        },
    ],
)
def test_a_long_cookie_goes_whatever_its_name(masked, shape):
    assert masked(shape(noise(24))) == masked(shape("[secret]")) == shape("[secret]")
    assert masked(f"Cookie: a={noise(24)}; b=1; c={noise(30)}; d=2") == "Cookie: a=[secret]; d=2"


def test_a_long_value_goes_under_a_vague_name(masked):
    for text in ('token = "§"', "notion_token: §", "Cookie: a=1; sessionid=§; b=2", "https://a.example/b?sig=§&c=1"):
        assert masked(text.replace("§", noise(30))) == text.replace("§", "[secret]")
    assert masked({"notionToken": noise(30)}) == {"notionToken": "[secret]"}


@pytest.mark.parametrize(
    "line",
    [
        *("token=§", "https://a.example/?token=§&page=2", "run --deploy-token=§ now", "login ok token=§ user=ann"),
        *("STRIPE_KEY=§\nA=1", 'export MAPS_KEY="§"', "DB_PASSWORD: §,", "user=ann, password=§, host=db"),
        *("{user: ann, password: §, port: 1}", "Login(user=ann, password=§)", "password = §", "password: §"),
        *("token: §", "  - deploy_token: § # for CI", "[smtp]\n\tpassword = §\n"),
    ],
)
def test_a_plain_word_goes_as_a_random_one_does(masked, line):
    for word in ("monkey", "supersecret", "requiredx"):
        assert masked("got\n" + line.replace("§", word)) == "got\n" + line.replace("§", "[secret]")


@pytest.mark.parametrize("form", ["{}", "{}\n", "+{}", "12: {}"])
@pytest.mark.parametrize("wrap", [list, json.dumps, lambda rows: "\n".join(map(json.dumps, rows))])
def test_a_private_key_goes_with_each_line_in_an_object_of_its_own(masked, form, wrap):
    about = {"path": "deploy/keys/Production", "commit": "0a1b" * 10, "kind": "privateKeyPassphrase"}
    left = str(masked(wrap([about | {"data": {"text": form.format(line)}} for line in pem()])))
    assert not any(line[:8] in left for line in pem()[1:-1])
    assert all(left.count(value) == len(pem()) for value in about.values())
    rows = wrap([{"text": line} for line in pem("CERTIFICATE")])
    assert masked(rows) == rows


def test_text_that_is_no_json_is_withheld_only_if_it_names_a_field_to_remove(masked):
    assert (
        masked("{'id': 7, 'classname': 'adobe', 'to': 'a@b.example'}")
        == "{'id': 7, 'classname': 'adobe', 'to': '[email]'}"
    )
    assert masked("{'id': 7, 'dob': '1990-01-01'}") is None
