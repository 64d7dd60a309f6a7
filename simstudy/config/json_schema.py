"""Describe the config as a JSON Schema, from which an editor completes and explains its keys.

The schema comes from the models that read a config. Pydantic describes each type in its strictest
form, so this module adds the other spellings that are read too.
"""

import ast
import inspect
import itertools
import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from simstudy.config.entries import Entry
from simstudy.config.keys import NUMERAL, Model
from simstudy.config.study import Study
from simstudy.config.validation import OPTIONAL_KEYS, Kinds

_DIALECT = "http://json-schema.org/draft-07/schema#"  # the one that most editors know
_QUOTED_NUMBER = rf"^\s*{NUMERAL.pattern}\s*$"
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_YES_OR_NO = "^([01TtFfYyNn]|[Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$"


def schema_text(kinds: Kinds) -> str:
    """Write out the JSON Schema of a config whose report may have these kinds of entry."""
    models = [(model, "validation") for model in (Study, *kinds.values())]
    definitions = models_json_schema(models, schema_generator=_Generator)[1]["$defs"]  # type: ignore[arg-type]
    study = definitions.pop(Study.__name__)
    for key in OPTIONAL_KEYS:
        study["properties"][key] = _or_empty(study["properties"][key])
    definitions[Entry.__name__] = _entry_of_any_kind(kinds)
    schema = {"$schema": _DIALECT, **study, "$defs": definitions}
    return json.dumps(schema, indent=2) + "\n"


def _or_empty(key: JsonSchemaValue) -> JsonSchemaValue:
    """Allow a heading with nothing under it."""
    if "type" not in key:  # a choice of types, which has None already
        return key
    types = key["type"] if isinstance(key["type"], list) else [key["type"]]
    return key | {"type": [*types, "null"]}


def _entry_of_any_kind(kinds: Kinds) -> JsonSchemaValue:
    """Describe an entry, whose `kind` decides which keys it may have."""
    return {
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"description": _descriptions(Entry)["kind"], "enum": list(kinds)}},
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": name}}, "required": ["kind"]},
                "then": {"$ref": f"#/$defs/{model.__name__}"},
            }
            for name, model in kinds.items()
        ],
    }


def _descriptions(model: type[Model]) -> dict[str, str]:
    """Read the docstring under each of a model's keys, including those that it inherits.

    Pydantic's `use_attribute_docstrings` would read the source at the start of every command.
    """
    found = {}
    for base in reversed(model.__mro__):
        if not issubclass(base, Model):
            continue
        (definition,) = ast.parse(inspect.getsource(base)).body
        assert isinstance(definition, ast.ClassDef)
        for statements in itertools.pairwise(definition.body):
            match statements:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[model.model_fields[name].alias or name] = " ".join(text.split())
    return found


class _Generator(GenerateJsonSchema):
    """Pydantic calls one of these methods for each type that it meets in a model."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        """Rename the bounds that follow a validator, which pydantic leaves under its own names."""
        described = super().generate_inner(schema)
        return {_BOUNDS.get(keyword, keyword): value for keyword, value in described.items()}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        described.pop("title", None)
        described.pop("description", None)  # the class's docstring is about the code
        for key, text in _descriptions(schema["cls"]).items():
            described["properties"][key]["description"] = text
        return described

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Leave out the defaults, most of which stand only for a key that was not given."""
        return self.generate_inner(schema["schema"])

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        """Allow both the full form of a value and its `short_form`."""
        forms = [schema["schema"], schema.get("json_schema_input_schema")]
        return self.get_union_of_schemas([self.generate_inner(form) for form in forms if form])

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """Allow any of the choices, since {use: f} is both a step and a set of named ones."""
        choices = schema["choices"].values()
        return self.get_union_of_schemas([self.generate_inner(choice) for choice in choices])

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        described = super().str_schema(schema)
        return described if schema.get("strict") else described | {"type": ["string", "number"]}

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        quoted = {"type": ["integer", "string"], "pattern": _QUOTED_NUMBER}
        return super().int_schema(schema) | quoted

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        quoted = {"type": ["number", "string"], "pattern": _QUOTED_NUMBER}
        return super().float_schema(schema) | quoted

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        if schema.get("strict"):
            return super().bool_schema(schema)
        types = ["boolean", "string", "integer"]
        return {"type": types, "pattern": _YES_OR_NO, "minimum": 0, "maximum": 1}
