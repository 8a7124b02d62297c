import copy
import json
import pickle
import time
from argparse import Namespace
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

import pydantic
import pytest
from omegaconf import OmegaConf

import stepwell
from stepwell.kernel.records.secrets import redact_arguments, redact_text

SECRET = "s3cr3tvalue"


class Mode(Enum):
    FAST = "fast"


@dataclass
class Settings:
    lr: float = 0.1
    data: dict = field(default_factory=lambda: {"path": Path("d"), "mode": Mode.FAST})


class Data(pydantic.BaseModel):
    path: Path = Path("d")
    mode: Mode = Mode.FAST


class Model(pydantic.BaseModel):
    lr: float = 0.1
    data: Data = Data()


class Plain:
    lr = 0.1
    data = Namespace(path=Path("d"), mode=Mode.FAST)

    def method(self):
        pass


def stored(config):
    with stepwell.init("p", config=config) as run:
        pass
    return stepwell.Project("p").run(run.id).config


@pytest.mark.parametrize(
    "config",
    [
        vars(Settings()),
        Namespace(**vars(Settings())),
        Settings(),
        Model(),
        Plain(),
        OmegaConf.create({"lr": 0.1, "data": {"path": Path("d"), "mode": Mode.FAST}}),
    ],
    ids=lambda config: type(config).__name__,
)
def test_every_kind_of_config_is_stored_alike(config):
    assert stored(config) == {"lr": 0.1, "data": {"path": "d", "mode": "fast"}}


def test_omegaconf_interpolations_are_resolved_where_they_can_be():
    config = OmegaConf.create({"a": 1, "b": {"c": "${a}", "d": "???", "e": "${gone}"}, "l": [1]})
    assert stored(config) == {"a": 1, "b": {"c": 1, "d": "???", "e": "${gone}"}, "l": [1]}


def test_sets_cycles_classes_and_objects_are_described():
    loop = {"n": 1}
    loop["self"] = loop
    assert stored({"set": {2, 1}, "loop": loop, "class": Path, "object": object()}) == {
        "set": [1, 2],
        "loop": {"n": 1, "self": "<cycle>"},
        "class": f"{Path.__module__}.Path",
        "object": "<object object>",
    }


def test_every_change_is_stored_at_once():
    given = {"lr": 1, "opt": {"betas": [0.9]}, "gone": 0, "popped": 0}
    run = stepwell.init("p", config=given)
    changes = [
        lambda config: None,
        lambda config: setattr(config, "lr", 2),
        lambda config: config.update(Namespace(epochs=3)),
        lambda config: config["opt"]["betas"].append(0.99),
        lambda config: config.opt.update(inner={"x": 1}),
        lambda config: config["opt"]["inner"].__setitem__("x", 2),
        lambda config: config.setdefault("new", []).append(1),
        lambda config: config.__delitem__("gone"),
        lambda config: config.pop("popped"),
    ]
    for change in changes:
        change(run.config)
        run.flush()
        assert stepwell.Project("p").run(run.id).config == json.loads(json.dumps(run.config))
    assert run.config["opt"] == {"betas": [0.9, 0.99], "inner": {"x": 2}}
    assert given["opt"] == {"betas": [0.9]}


def test_copies_of_a_config_are_plain():
    with stepwell.init("p", config={"opt": {"betas": [1]}}) as run:
        for clone in (copy.deepcopy(run.config), pickle.loads(pickle.dumps(run.config))):
            assert (type(clone), type(clone["opt"]["betas"])) == (dict, list)
            assert clone == {"opt": {"betas": [1]}}


def test_credentials_reach_no_file(folder):
    names = "hub_token api_key password HF_TOKEN apiKey db.password token aws_secret_access_key"
    config = dict.fromkeys([*names.split(), "client_secret", "my_service_token"], SECRET)
    config.update(
        nested={"list": [{"Authorization": SECRET}]},
        url=f"postgres://user:{SECRET}@localhost/db?x=1",
        link=f"https://localhost/data?a=1&access_token={SECRET}",
        argv=["--api-key", SECRET, f"--hub_token={SECRET}", f"trainer.password={SECRET}"],
        command=f"train.py --lr 1 --password {SECRET}",
        client=Namespace(api_key=SECRET),
        innocent="hf_" + SECRET * 3,
    )
    run = stepwell.init("p", config=config)
    run.config.nested["api_key"] = SECRET
    assert run.config.api_key == SECRET
    run.flush()
    assert SECRET.encode() not in pickle.dumps(run)
    assert any(path.suffix == ".journal" for path in folder.rglob("*"))
    for _ in ("live", "ended"):
        for path in filter(Path.is_file, folder.rglob("*")):
            assert SECRET.encode() not in path.read_bytes(), path
        run.finish(error=f"Refused: api_key={SECRET}")


def test_settings_that_only_look_secret_are_stored():
    config = {
        **{"eos_token": "<|endoftext|>", "pad_token": "padding_", "think_token": "<think>"},
        **{"max_tokens": 512, "tokens": "1B", "tokenizer": "gpt2-medium", "bos_token_id": 1},
        **{"use_auth_token": True, "hub_token": None, "key": "loss", "sort_key": "length"},
        **{"monkey": "business", "bypass": "attention", "author": "anyone", "url": "s3://b/a@1"},
    }
    assert stored(config) == config


def test_a_command_line_keeps_all_but_its_secrets():
    arguments = ["t.py", "--token", "abc", "--eos_token", "</s>", "--use_auth_token", "--lr=1"]
    assert redact_arguments(arguments) == [*arguments[:2], "<redacted>", *arguments[3:]]


@pytest.mark.parametrize(
    "unit",
    [
        *("a", "a=", "://", "--a ", 'password="', "A_", "sk-", "key", "key=", "key=1", "eyJ"),
        *(
            "://a:@",
            "://a:b",
            "auth=(",
            "cookie:null ",
            'cookie:a="',
            "-----BEGIN PRIVATE KEY-----",
        ),
    ],
)
def test_redaction_takes_time_in_proportion_to_the_text(unit):
    start = time.process_time()
    redact_text(unit * (150_000 // len(unit)) + "@")
    assert time.process_time() - start < 5  # a quadratic pattern takes far longer
