"""Encodes and decodes a record's first line."""

from dataclasses import asdict
from typing import Any

from cfsolve.errors import CfsolveError
from cfsolve.problem.target import Between, Probability, Target, labels_of
from cfsolve.results.base import Question
from cfsolve.results.records.record import FORMAT_VERSION, Controls, Grouping, Header
from cfsolve.results.records.values import decode, encode
from cfsolve.schema import Schema
from cfsolve.schema.file import parse_schema, schema_text

FORMAT = "cfsolve record"
_TARGETS = {"probability": Probability, "between": Between}


def encode_header(header: Header) -> dict[str, Any]:
    schemas: list[Schema] = []
    for question in header.questions.values():
        if question.schema not in schemas:
            schemas.append(question.schema)
    grouping, controls = header.grouping, header.controls
    return {
        "format": FORMAT,
        "version": header.version,
        "kind": "audit" if grouping else "results",
        "model_hash": header.model_hash,
        "data_hash": header.data_hash,
        "labels_hash": header.labels_hash,
        "rows": header.count,
        "index_names": encode(header.index_names),
        "columns": encode(tuple(header.schema.dtypes)),
        "classes": None if header.classes is None else encode(header.classes),
        "versions": dict(header.versions),
        "options": {name: encode(value) for name, value in header.options.items()},
        "groups": grouping and {name: encode(value) for name, value in vars(grouping).items()},
        "controls": controls and {name: encode(value) for name, value in vars(controls).items()},
        "questions": {
            name: _encode_question(question, schemas.index(question.schema))
            for name, question in header.questions.items()
        },
        "schemas": [schema_text(schema.dtypes, schema.features, schema.rules, schema.derived) for schema in schemas],
    }


def decode_header(content: Any) -> Header:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise CfsolveError(
            "It is not a cfsolve record, or it was saved again in another encoding or layout. "
            "Name an untouched file that `save` or `--record` wrote."
        )
    if content["version"] not in range(1, FORMAT_VERSION + 1):
        raise CfsolveError(
            f"It has version {content['version']!r}, and this release reads up to {FORMAT_VERSION}. Upgrade cfsolve."
        )
    schemas = [Schema(*parse_schema(text)) for text in content["schemas"]]
    groups, controls = content["groups"], content.get("controls")
    return Header(
        questions={name: _decode_question(each, schemas) for name, each in content["questions"].items()},
        model_hash=content["model_hash"],
        data_hash=content["data_hash"],
        labels_hash=content["labels_hash"],
        count=int(content["rows"]),
        index_names=decode(content["index_names"]),
        classes=None if content["classes"] is None else decode(content["classes"]),
        versions=dict(content["versions"]),
        options={name: decode(value) for name, value in content["options"].items()},
        grouping=groups and Grouping(**{name: decode(value) for name, value in groups.items()}),
        controls=controls and Controls(**{name: decode(value) for name, value in controls.items()}),
        version=content["version"],
    )


def _encode_question(question: Question, schema: int) -> dict[str, Any]:
    return {
        "schema": schema,
        "target": _encode_target(question.target),
        "k": question.k,
        "cost": question.cost,
        "minimize": question.minimize,
        "model_columns": encode(question.model_columns),
        "fallback": question.fallback,
        "earlier_plans": question.earlier_plans,
        **({"columnwise": list(question.vouched)} if question.vouched else {}),
    }


def _decode_question(content: dict[str, Any], schemas: list[Schema]) -> Question:
    return Question(
        schema=schemas[content["schema"]],
        target=_decode_target(content["target"]),
        k=content["k"],
        cost=content["cost"],
        minimize=content["minimize"],
        model_columns=decode(content["model_columns"]),
        fallback=content["fallback"],
        earlier_plans=content["earlier_plans"],
        vouched=tuple(map(str, content.get("columnwise", ()))),
    )


def _encode_target(target: Target) -> dict[str, Any]:
    if target is None:
        return {"kind": "any other class"}
    kind = next((name for name, kind in _TARGETS.items() if isinstance(target, kind)), "class")
    parts = asdict(target) if isinstance(target, Probability | Between) else {"label": target}
    if isinstance(parts.get("label"), frozenset):
        parts |= {"label": None, "labels": labels_of(target)}
    return {"kind": kind} | {name: encode(value) for name, value in parts.items() if value is not None}


def _decode_target(content: dict[str, Any]) -> Target:
    parts = {name: decode(value) for name, value in content.items()}
    kind = parts.pop("kind")
    if "labels" in parts:
        parts["label"] = frozenset(parts.pop("labels"))
    return _TARGETS[kind](**parts) if kind in _TARGETS else parts.get("label")
