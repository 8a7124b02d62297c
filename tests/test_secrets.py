"""Credentials are known by name, by shape and by value. Settings that resemble them are not."""

import pytest

import stepwell
from tests import programs

KEY = "Zq81mVx0Lp4Tn7Rb2Kd9Ws5Hy3Fc6Ja0"
WORD = "correcthorse"


def stored(config=None, error=None):
    run = stepwell.init("p", config=config)
    run.finish(error=error)
    return stepwell.Project("p").run(run.id)


def test_distinct_settings_are_stored_as_given(capsys):
    texts = [
        *("abfss://setA@acct.example/x", "abfss://setB@acct.example/x", f"wasbs://{KEY}@a.example"),
        *("ssh://git@code.example/a", "https://ada@code.example/a", "hf://datasets/a/b@main"),
        *("docker://ubuntu:22.04@sha256:00ff", "http://host.example:80/a@b", "s3://b/a?key=loss"),
        *("t.py --key val/top1_acc --target_token positive", "Basic TransformerBlock"),
        *("loss_per_token=1.2345678901234567e-05 token: 512", "task-" + "long-name-" * 4),
    ]
    config = {
        "texts": texts,
        "arguments": ["--key", "loss", "--use_auth_token", "True", "target_token=negative"],
        **{"target_token": "positive", "answer_token": "assistant", "trigger_token": "sks_style_2"},
        **{"cache_key": KEY, "object_key": f"data/{KEY}.parquet", "encoder_key": "efficientnetb0"},
        **{"key": f"{KEY}.pt", "public_key": KEY, "commit": KEY, "api_key": "", "sig": "sigmoid"},
    }
    assert stored(config).config == config
    assert "credential" not in capsys.readouterr().err


def test_a_name_that_may_be_a_credentials_is_judged_by_its_value():
    names = ("mistral_key", "acmeKey", "KEY", "acme_token", "signature")
    config = {**dict.fromkeys(names, KEY), "groq_key": WORD, "db_pass": 1234}
    config["vendor_key"] = "0b1c2d3e-aaaa-bbbb-cccc-0123456789ab"
    assert stored(config).config == dict.fromkeys(config, "<redacted>")


TEXTS = {
    "https://a.example/f?sv=2024&sig={}&part=1": "ab%2Fcd%3D",
    "https://a.example/f?X-Amz-Signature={}&part=2": WORD,
    "https://a.example/f?X-Amz-Security-Token={}&part=4": WORD,
    "https://a.example/f?key={}&part=3": KEY,
    "https://a.example/?token={}&split=test": WORD,
    "postgres://ada:{}@db.example/a": "p@ss!word",
    "redis://:{}@db.example/0": WORD,
    "s3://ada:{}@bucket/a": "abc/def+ghi",
    "https://{}@code.example/a": KEY,
    "https://{0}:{0}@code.example/a": KEY,
    "train.py --key {} --lr 1": KEY,
    "train.py --acme-key={} --lr 1": KEY,
    "Authorization: {}\nHost: a": "Basic YWRhOmh1bnRlcjI=",
    "Proxy-Authorization: {}\nHost: a": 'Digest username="ada", response="00ff"',
    "curl -H 'Authorization: {}' a.example": f"Token {WORD}",
    "Cookie: {}\nHost: a": "theme=dark; session=abc",
    "[(b'authorization', b'Basic {}')]": "YWRhOmh1bnRlcjI=",
    "{{'X-Api-Key': b'{}', 'a': 1}}": WORD,
    'os.environ["HF_TOKEN"] = "{}"': WORD,
    "get(url, auth={}, timeout=1)": f"('ada', '{WORD}')",
    'login(password="{}")': 'two \\" words' * 500,
    "AccountName=a;AccountKey={};Suffix=b": f"{KEY}==",
    "sent {} twice": f"eyJ{KEY}.eyJ{KEY}.{KEY}",
    "got {}.": f"gsk_{KEY}",
    "key {} end": f"-----BEGIN RSA PRIVATE KEY-----\n{KEY}\n{KEY}\n-----END RSA PRIVATE KEY-----",
}


def test_only_the_credential_leaves_a_text():
    given = [text.format(secret) for text, secret in TEXTS.items()]
    expected = [text.format("<redacted>") for text in TEXTS]
    run = stored({"texts": given}, error=RuntimeError("\n".join(given)))
    assert run.config["texts"] == expected
    assert "\n".join(expected) in run.error
    assert stored(run.config).config == run.config


def test_the_value_of_a_secret_variable_is_known_anywhere(monkeypatch, tmp_path):
    stored({"before": "the variables are set"})
    monkeypatch.setenv("ACME_API_KEY", "plain-Looking")
    monkeypatch.setenv("ACME_SECRET", "plain-Looking-and-longer")
    harmless = {"PWD": "/work/place", "DB_PASSWORD": "postgres", "APP_CREDENTIALS": str(tmp_path)}
    for name, value in harmless.items():
        monkeypatch.setenv(name, value)
    config = {"a": "plain-Looking", "b": "x/plain-Looking-and-longer/y", "c": [*harmless.values()]}
    run = stored(config, error="Refused plain-Looking.")
    assert run.config == {**config, "a": "<redacted>", "b": "x/<redacted>/y"}
    assert run.error == "Refused <redacted>."


def test_each_redaction_is_announced_once():
    source = """
        import pickle, sys, stepwell
        config = {"db": {"password": "hunter2", "url": "a://ada:hunter2@b"}}
        for _ in range(2):
            with stepwell.init("p", config=config, save_code=False) as run:
                run.config.db["port"] = 1
                pickle.dumps(run)
                assert run.config.db["password"] == "hunter2"
        stepwell.init("p", save_code=False).finish(error="Authorization: Basic hunter2")
    """
    printed = programs.python(source, "--key", KEY).stderr
    lines = [line for line in printed.splitlines() if "credential" in line]
    for subject in ("'db/password'", "'db/url'", "--key", "Authorization"):
        assert sum(subject in line for line in lines) == 1
    assert (len(lines), "hunter2" in printed, KEY in printed) == (4, False, False)


def test_output_alerts_and_notes_reach_no_file_with_a_credential(folder, capsys):
    token = f"hf_{KEY}"
    with stepwell.init("p", notes=f"Use {token}", save_code=False) as run:
        for line in (token, "password=hunter2", "a://ada:hunter2@b", "AKIA" + "A1" * 8):
            print("Connecting with", line)
        run.alert(f"Refused {token}", "at postgres://ada:hunter2@db")
        files = b"".join(each.read_bytes() for each in folder.rglob("*.journal"))
    assert files.count(b"Connecting with") == 4
    assert not any(each in files for each in (KEY.encode(), b"hunter2", b"A1A1A1A1"))
    project = stepwell.Project("p")
    [(_, alert)] = project.alerts()
    assert (alert.title, alert.text) == ("Refused <redacted>", "at postgres://ada:<redacted>@db")
    assert project.run(run.id).notes == "Use <redacted>"


def test_references_follow_the_same_rule():
    artifact = stepwell.Artifact("data")
    for uri in ("abfss://setA@acct.example/a", "s3://b/b?key=loss"):
        artifact.add_reference(uri, checksum=False)
    for uri in ("s3://b/f?sig=abc", f"s3://b/hf_{KEY}", f"https://{KEY}@a.example/f"):
        with pytest.raises(stepwell.UsageError, match="credential"):
            artifact.add_reference(uri, checksum=False)
