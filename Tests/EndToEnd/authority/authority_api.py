"""Holds the authority's responses to docs/authority.openapi.yaml."""

import functools
import json

import jsonschema
import yaml

from EndToEnd.support.harness import ROOT


@functools.cache
def description():
    return yaml.safe_load((ROOT / "docs/authority.openapi.yaml").read_text())


def resolve(node):
    if "$ref" not in node:
        return node
    return functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], description())


def operations():
    return {(method.upper(), path) for path, item in description()["paths"].items() for method in item}


def check_response(method, path, status, sort, body):
    paths, common = description()["paths"], description()["components"]["responses"]
    if path not in paths:
        responses = {"404": common["NoSuchPath"]}
    elif method.lower() not in paths[path]:
        responses = {"405": common["NoSuchMethod"]}
    else:
        responses = paths[path][method.lower()]["responses"]
    assert str(status) in responses, f"{method} {path} is not described as answering {status}: {body[:300]}"
    content = resolve(responses[str(status)])["content"]
    assert sort in content, f"{method} {path} is not described as answering {status} with {sort}: {body[:300]}"
    if sort == "application/json":
        jsonschema.validate(json.loads(body), resolve(content[sort]["schema"]))


ENDPOINTS = sorted(path.removeprefix("/v1/") for method, path in operations() if method == "POST")
